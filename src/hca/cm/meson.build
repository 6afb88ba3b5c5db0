hca_sources += files('query.c', 'ucma.c')
