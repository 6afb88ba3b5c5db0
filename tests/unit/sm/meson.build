foreach suite : ['test_config', 'test_links', 'test_monitor', 'test_partitions', 'test_qos',
                 'test_tables', 'test_window']
  executable(suite, suite + '.c', dependencies: [sm_dep, cmocka_dep])
endforeach
