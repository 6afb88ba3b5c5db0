route_deps = [topo_dep, threads_dep, math_dep]
route_lib = static_library(
  'route',
  files(
    'auto.c',
    'column.c',
    'dump.c',
    'engine.c',
    'graph.c',
    'modulo.c',
    'multicast.c',
    'order.c',
    'outline.c',
    'plan.c',
    'quality.c',
    'roots.c',
    'router.c',
    'shape.c',
    'state.c',
    'survey.c',
    'tables.c',
    'traffic.c',
    'turns.c',
    'verify.c',
    'workers.c',
  ),
  dependencies: route_deps,
)
route_dep = declare_dependency(link_with: route_lib, dependencies: route_deps)
