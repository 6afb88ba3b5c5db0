route_lib = static_library('route', files('tables.c'), dependencies: [topo_dep, threads_dep, math_dep])
route_dep = declare_dependency(link_with: route_lib, dependencies: [topo_dep, threads_dep, math_dep])
