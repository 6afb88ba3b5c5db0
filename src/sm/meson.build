sm_deps = [route_dep, umad_dep]
sm_sources = files(
  'mad/port.c',
  'mad/window.c',
  'monitor/flap.c',
  'policy/pkey_table.c',
  'snapshot.c',
  'sweep/discover.c',
  'sweep/lid_pool.c',
  'sweep/lids.c',
  'sweep/links.c',
  'sweep/multicast.c',
  'sweep/pkeys.c',
  'sweep/port_fields.c',
  'sweep/ports.c',
  'sweep/probe.c',
  'sweep/qos.c',
  'sweep/routes.c',
  'sweep/smp.c',
  'sweep/subnet.c',
  'sweep/sweep.c',
)

sm_lib = static_library('sm', sm_sources, dependencies: sm_deps)
sm_dep = declare_dependency(link_with: sm_lib, dependencies: sm_deps)
