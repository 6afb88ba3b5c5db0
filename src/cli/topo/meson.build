cli_sources += files('check.c', 'commands.c')
cli_deps += [topo_dep]
