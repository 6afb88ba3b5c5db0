cmocka_dep = dependency('cmocka')

# Each executable named test_* under unit/ is a cmocka suite.
foreach area : ['base', 'topo', 'route', 'sm', 'fabric', 'hca', 'verbs']
  subdir('unit' / area)
endforeach

# Programs that the system tests run on a fabric.
foreach area : ['fabric', 'hca', 'verbs', 'sm']
  subdir('programs' / area)
endforeach
