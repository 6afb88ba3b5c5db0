hca_sources += files('umad.c')
