cli_sources += files('commands.c', 'dat.c', 'install.c', 'machine.c')
cli_deps += [dat_conf_dep, verbs_dep]
