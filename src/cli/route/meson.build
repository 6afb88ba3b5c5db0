cli_sources += files('commands.c', 'json.c', 'lids.c', 'print.c')
cli_deps += [route_dep]
