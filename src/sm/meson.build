sm_deps = [route_dep, umad_dep]
sm_sources = files(
  'control/election.c',
  'control/files.c',
  'control/mailbox.c',
  'control/master.c',
  'control/peers.c',
  'control/traps.c',
  'dry_run.c',
  'mad/port.c',
  'mad/window.c',
  'manager.c',
  'monitor/flap.c',
  'policy/config.c',
  'policy/guid_files.c',
  'policy/options.c',
  'policy/partitions.c',
  'policy/pkey_table.c',
  'policy/policy.c',
  'policy/qos_parse.c',
  'policy/qos_policy.c',
  'policy/value.c',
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
subdir('db')
subdir('sa')

sm_lib = static_library('sm', sm_sources, dependencies: sm_deps)
sm_dep = declare_dependency(link_with: sm_lib, dependencies: sm_deps)
