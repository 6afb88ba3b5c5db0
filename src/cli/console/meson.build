cli_sources += files('client.c', 'commands.c', 'events.c', 'find.c', 'health.c', 'path.c', 'storage.c')
cli_deps += [console_dep]
