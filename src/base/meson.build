base_lib = static_library(
  'base',
  files(
    'array.c',
    'daemon.c',
    'error.c',
    'log.c',
    'map.c',
    'mkdirs.c',
    'span.c',
    'suggest.c',
    'text.c',
  ),
  include_directories: src_inc,
  gnu_symbol_visibility: 'hidden',
)
base_dep = declare_dependency(link_with: base_lib, include_directories: src_inc)
