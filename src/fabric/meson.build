# What the preloaded library shares with the daemon.
fabric_shared_lib = static_library(
  'fabric_shared',
  files('shared/channel_end.c', 'shared/walk.c'),
  dependencies: ib_dep,
  gnu_symbol_visibility: 'hidden',
)
fabric_shared_dep = declare_dependency(link_with: fabric_shared_lib, dependencies: ib_dep)

fabric_sources = []
fabric_deps = [fabric_shared_dep, topo_dep, libevent_dep, jansson_dep, threads_dep]

subdir('verbs')
subdir('cm')

fabric_sources += files(
  'capture.c',
  'channel.c',
  'commands.c',
  'counters.c',
  'daemon.c',
  'device/device.c',
  'device/general.c',
  'device/io_unit.c',
  'device/performance.c',
  'device/port_info.c',
  'device/sma.c',
  'device/tables.c',
  'device/trap.c',
  'faults.c',
  'folder.c',
  'listener.c',
  'machines.c',
  'mad/agent.c',
  'mad/rmpp.c',
  'mad/umad.c',
  'mad/wire.c',
  'manager.c',
  'message.c',
  'multicast.c',
  'publish.c',
  'quantity.c',
  'report.c',
  'server.c',
  'sysfs.c',
  'tcp_ports.c',
)
fabric_lib = static_library('fabric', fabric_sources, dependencies: fabric_deps)
fabric_dep = declare_dependency(link_with: fabric_lib, dependencies: fabric_deps)

subdir('relay')
