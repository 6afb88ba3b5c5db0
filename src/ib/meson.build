ib_lib = static_library(
  'ib',
  files('link.c'),
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
)
ib_dep = declare_dependency(link_with: ib_lib, dependencies: base_dep)
