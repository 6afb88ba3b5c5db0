topo_lib = static_library(
  'topo',
  files(
    'draft.c',
    'generate.c',
    'graph.c',
    'hosts.c',
    'load.c',
    'names.c',
    'reach.c',
    'read_net.c',
    'read_ports.c',
    'resolve.c',
    'scan.c',
    'shapes.c',
    'write.c',
  ),
  dependencies: ib_dep,
)
topo_dep = declare_dependency(link_with: topo_lib, dependencies: ib_dep)
