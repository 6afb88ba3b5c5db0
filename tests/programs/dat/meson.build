dat_case_sources = files(
  'connection_cases.c',
  'dispatcher_cases.c',
  'extension_cases.c',
  'fault_cases.c',
  'handle_cases.c',
  'main.c',
  'memory_cases.c',
  'side.c',
  'transfer_cases.c',
)
executable('cases', dat_case_sources, dependencies: [dat2_dep, threads_dep])
executable('old_program', 'old_program.c', include_directories: dat_inc, link_with: dat1_lib)
executable('local_load', 'local_load.c', include_directories: dat_inc)
executable('mixed', 'mixed.c', 'side.c', dependencies: dat2_dep)
executable('rogue', 'rogue.c', dependencies: mix_dep)
executable('timing', 'timing.c', 'side.c', dependencies: dat2_dep)

# The same cases with the registry linked in, and providers that are sanitized like it.
foreach sanitizer : get_option('b_sanitize') == 'none' ? ['address', 'thread'] : []
  sanitized = {
    'c_args': '-fsanitize=' + sanitizer,
    'link_args': '-fsanitize=' + sanitizer,
    'override_options': ['optimization=0', 'b_lundef=false'],
  }
  executable(
    'cases_' + sanitizer,
    dat_case_sources + dat2_sources,
    dependencies: [dat_conf_dep, threads_dep],
    export_dynamic: true,
    kwargs: sanitized,
  )
  core = static_library(
    'core_' + sanitizer,
    dapl_core_sources + dapl_wire_sources + mix_sources,
    dependencies: [dat_headers_dep, rdma_dep],
    gnu_symbol_visibility: 'hidden',
    kwargs: sanitized,
  )
  foreach provider : dapl_providers
    shared_module(
      provider[0] + '_' + sanitizer,
      provider[2],
      link_whole: core,
      dependencies: [dat_headers_dep, rdma_dep, rdmacm_dep],
      gnu_symbol_visibility: 'hidden',
      kwargs: sanitized + { 'link_args': ['-fsanitize=' + sanitizer, '-Wl,-z,nodelete'] },
    )
  endforeach
endforeach
