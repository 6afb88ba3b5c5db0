hca_program_deps = [rdmacm_dep, verbs_dep, threads_dep]
executable('cm_cases', 'cm_cases.c', 'cases.c', dependencies: hca_program_deps)
executable('process_cases', 'process_cases.c', 'cases.c', dependencies: hca_program_deps)
executable('path_cases', 'path_cases.c', 'cases.c', dependencies: hca_program_deps)
