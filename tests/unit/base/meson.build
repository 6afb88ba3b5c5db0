foreach suite : ['test_containers', 'test_messages', 'test_mkdirs', 'test_text']
  executable(suite, suite + '.c', dependencies: [base_dep, cmocka_dep])
endforeach
