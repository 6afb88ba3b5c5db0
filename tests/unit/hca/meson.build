executable('test_cm_machine', 'test_cm_machine.c', cm_machine_source, dependencies: [ib_dep, cmocka_dep])
executable('test_table', 'test_table.c', hca_table_sources, dependencies: [base_dep, cmocka_dep, threads_dep])
