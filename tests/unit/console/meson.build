foreach suite : ['test_history', 'test_limits', 'test_plan']
  executable(suite, suite + '.c', dependencies: [console_dep, cmocka_dep])
endforeach
