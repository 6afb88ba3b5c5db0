cli_sources += files('child.c', 'client.c', 'commands.c', 'down.c', 'enter.c', 'faults.c', 'launch.c', 'run.c', 'show.c', 'up.c')
cli_sources += files('wait.c')
cli_deps += [
  fabric_dep,
  declare_dependency(compile_args: '-DWEFT_LIBDIR="@0@"'.format(get_option('libdir'))),
]
