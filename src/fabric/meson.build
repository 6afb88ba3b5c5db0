# What the preloaded library shares with the daemon.
fabric_shared_lib = static_library(
  'fabric_shared',
  files('shared/walk.c'),
  dependencies: ib_dep,
  gnu_symbol_visibility: 'hidden',
)
fabric_shared_dep = declare_dependency(link_with: fabric_shared_lib, dependencies: ib_dep)

fabric_sources = []
fabric_deps = [fabric_shared_dep, topo_dep, libevent_dep, jansson_dep, threads_dep]

subdir('verbs')
subdir('cm')
