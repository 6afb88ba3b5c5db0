route_test_lib = static_library(
  'route_test',
  files('checker.c', 'site.c'),
  dependencies: [route_dep, cmocka_dep.partial_dependency(compile_args: true, includes: true)],
)
foreach suite : ['test_engines', 'test_multicast', 'test_properties', 'test_repair']
  executable(suite, suite + '.c', link_with: route_test_lib, dependencies: [route_dep, cmocka_dep])
endforeach
