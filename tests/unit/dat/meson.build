executable(
  'test_ats',
  ['test_ats.c', '../../../src/dat/ucm/ats.c'],
  dependencies: [dat_headers_dep, rdma_dep, cmocka_dep],
  link_args: '-Wl,--wrap=ibv_query_pkey',
)
