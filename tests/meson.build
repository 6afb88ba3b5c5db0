cmocka_dep = declare_dependency(
  dependencies: dependency('cmocka'),
  link_whole: static_library('cases', 'harness/cases.c', dependencies: dependency('cmocka')),
  include_directories: include_directories('.'),
  link_args: '-Wl,--wrap=_cmocka_run_group_tests',
)

# Each executable named test_* under unit/ is a cmocka suite.
foreach area : ['base', 'topo', 'route', 'sm', 'sa', 'console', 'fabric', 'hca', 'verbs', 'lnet',
                'dat']
  subdir('unit' / area)
endforeach

# Programs that the system tests run on a fabric.
foreach area : ['fabric', 'hca', 'verbs', 'sm', 'sa', 'lnet', 'dat']
  subdir('programs' / area)
endforeach

subdir('fuzz')
subdir('soak')
