cli_sources += files('check.c', 'list.c', 'trial.c')
cli_deps += [dat_conf_dep]
