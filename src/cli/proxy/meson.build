cli_sources += files('check.c', 'command.c', 'serve.c', 'status.c')
cli_deps += [proxy_dep, dependency('libsystemd')]

install_symlink('mpxyd', pointing_to: 'weft', install_dir: get_option('bindir'))
