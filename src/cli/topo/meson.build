cli_sources += files('check.c', 'check_topology.c', 'commands.c', 'topo.c')
cli_deps += [topo_dep]
