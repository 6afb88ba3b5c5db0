cli_sources += files(
  'capture.c',
  'child.c',
  'client.c',
  'commands.c',
  'down.c',
  'enter.c',
  'faults.c',
  'io_unit.c',
  'join.c',
  'launch.c',
  'log.c',
  'relay.c',
  'run.c',
  'scenario.c',
  'show.c',
  'up.c',
  'wait.c',
)
cli_deps += [
  fabric_dep,
  declare_dependency(compile_args: '-DWEFT_LIBDIR="@0@"'.format(get_option('libdir'))),
]
