foreach suite : ['test_config', 'test_node', 'test_parts', 'test_wire']
  executable(suite, suite + '.c', dependencies: [selftest_dep, cmocka_dep])
endforeach
