hca_sources += files('channel.c', 'umad.c')
