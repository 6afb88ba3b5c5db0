cli_sources += files('check.c', 'commands.c', 'ping.c', 'selftest.c', 'serve.c')
cli_deps += [selftest_dep]
