foreach suite : ['test_generate', 'test_hosts', 'test_properties', 'test_read']
  executable(suite, suite + '.c', dependencies: [topo_dep, cmocka_dep])
endforeach
