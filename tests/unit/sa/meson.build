sa_rig_lib = static_library(
  'sa_rig',
  'rig.c',
  dependencies: [sm_dep, cmocka_dep.partial_dependency(compile_args: true, includes: true)],
)
foreach suite : ['test_limits', 'test_state']
  executable(suite, suite + '.c', link_with: sa_rig_lib, dependencies: [sm_dep, cmocka_dep])
endforeach

executable(
  'test_database',
  'test_database.c',
  c_args: '-DSCHEMAS="@0@"'.format(meson.current_source_dir() / 'schemas'),
  dependencies: [sm_dep, cmocka_dep],
)
