cli_sources += files('check.c', 'commands.c', 'dry_run.c', 'flags.c', 'run.c')
cli_deps += [sm_dep, dependency('libsystemd')]
