topo_lib = static_library('topo', files('graph.c'), dependencies: ib_dep)
topo_dep = declare_dependency(link_with: topo_lib, dependencies: ib_dep)
