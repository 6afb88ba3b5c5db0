hca_program_deps = [rdmacm_dep, verbs_dep, threads_dep]
executable('cm_cases', 'cm_cases.c', 'cases.c', dependencies: hca_program_deps)
executable('process_cases', 'process_cases.c', 'cases.c', dependencies: hca_program_deps)
executable('path_cases', 'path_cases.c', 'cases.c', dependencies: hca_program_deps)

traffic_sources = ['traffic_cases.c', 'traffic.c', 'cases.c']
executable('traffic_cases', traffic_sources, dependencies: hca_program_deps)
foreach sanitizer : get_option('b_sanitize') == 'none' ? ['address', 'thread'] : []
  executable(
    'traffic_cases_' + sanitizer,
    traffic_sources,
    dependencies: hca_program_deps,
    c_args: '-fsanitize=' + sanitizer,
    link_args: '-fsanitize=' + sanitizer,
  )
endforeach
