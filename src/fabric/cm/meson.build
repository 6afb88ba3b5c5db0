cm_machine_source = files('machine.c')
fabric_sources += cm_machine_source + files(
  'address.c',
  'connect.c',
  'connection.c',
  'early.c',
  'file.c',
  'id.c',
  'listeners.c',
  'multicast.c',
  'port.c',
  'route.c',
  'service.c',
)
