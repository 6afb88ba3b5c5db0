mx_deps = [hub_dep]
mx_lib = static_library(
  'mx',
  files('endpoint.c', 'match.c', 'message.c'),
  dependencies: mx_deps,
  gnu_symbol_visibility: 'hidden',
)
mx_dep = declare_dependency(link_with: mx_lib, dependencies: mx_deps)
