cli_sources += files('commands.c', 'path.c', 'script.c', 'transfer.c')
cli_deps += rdma_dep
