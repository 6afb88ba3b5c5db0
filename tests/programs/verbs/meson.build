verbs_side = static_library(
  'side',
  'side.c',
  '../hca/cases.c',
  include_directories: src_inc,
  dependencies: hca_program_deps,
)
foreach name : ['transfer_cases', 'error_cases', 'process_cases', 'fault_cases']
  executable(
    name,
    name + '.c',
    include_directories: src_inc,
    link_whole: verbs_side,
    dependencies: hca_program_deps,
  )
endforeach
