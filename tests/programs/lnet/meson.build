executable(
  'flood',
  'flood.c',
  include_directories: [src_inc, lnet_inc],
  link_with: lnet_shared,
  dependencies: threads_dep,
)
executable('mx_cases', 'mx_cases.c', dependencies: [mx_dep, cmocka_dep])
executable('raw_link', 'raw_link.c', dependencies: hub_dep)
executable('recode', 'recode.c', dependencies: lnet_dep)
