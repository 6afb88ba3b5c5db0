executable('test_ring', 'test_ring.c', dependencies: [ib_dep, cmocka_dep])
executable(
  'test_pool',
  'test_pool.c',
  '../../../src/hca/verbs/pool.c',
  dependencies: [ib_dep, cmocka_dep],
)
executable(
  'test_stream',
  'test_stream.c',
  '../../../src/hca/verbs/stream.c',
  dependencies: [ib_dep, cmocka_dep],
)
