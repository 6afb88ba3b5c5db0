# Only `make fuzz` builds these. Other builds know them, so that the linters do.
fuzz_inc = include_directories('..')
fuzz_cmocka_dep = dependency('cmocka')
fuzz_tamper = ['steps.c', 'clock.c', 'tamper.c']
fuzz_wire = fuzz_tamper + ['tampered_wire.c', '../unit/fabric/rig.c']
fuzz_dat = fuzz_tamper + [
  'dat_core.c',
  '../../src/dat/core/settings.c',
  '../../src/dat/wire/message.c',
]
fuzz_loopback_wraps = [
  'rdma_port_open', 'rdma_port_close', 'getifaddrs', 'freeifaddrs', 'timerfd_create',
  'timerfd_settime',
]

# A target's name: its needs, its files beyond NAME.c, and the functions that it wraps.
fuzz_targets = {
  'topology': [[topo_dep], [], ['text_open']],
  'generator': [[topo_dep], [], []],
  'tables': [[route_dep], [], []],
  'sm_options': [[sm_dep], [], []],
  'sm_policy': [[sm_dep], [], []],
  'scenario': [
    [fabric_dep],
    ['clock.c', '../../src/cli/fabric/scenario.c', '../../src/cli/fabric/child.c'],
    [],
  ],
  'lnet_config': [[lnet_dep], [], ['getaddrinfo']],
  'dat_conf': [[dat_conf_dep], [], []],
  'proxy_config': [[proxy_dep], [], ['getpwnam', 'getgrnam']],
  'proxy_messages': [[mix_dep], [], []],
  'proxy_session': [[proxy_dep], ['steps.c', 'clock.c', 'loopback.c'], fuzz_loopback_wraps],
  'dat_mcm': [
    [mix_dep, dat_headers_dep],
    fuzz_dat + [
      'loopback.c', '../../src/dat/core/lock.c', '../../src/dat/mcm/handshake.c',
      dapl_mcm_engine_sources,
    ],
    fuzz_loopback_wraps + ['rdma_rc_connect'],
  ],
  'mcm_frames': [
    [mix_dep, dat_headers_dep],
    ['steps.c', '../../src/dat/core/lock.c', '../../src/dat/core/log.c', dapl_mcm_engine_sources],
    [],
  ],
  'lnet_frames': [[selftest_dep], [], []],
  'lnet_node': [
    [selftest_dep],
    fuzz_tamper + ['tampered_hub.c'],
    [
      'loop_start', 'watch_start', 'pattern_fill', 'ibv_reg_mr', 'ibv_reg_mr_iova2',
      'ibv_dereg_mr',
    ],
  ],
  'join': [
    [fabric_shared_dep, dependency('libsodium')],
    ['../../src/fabric/relay/handshake.c'],
    [],
  ],
  'relay_frames': [[relay_rig_dep], ['steps.c', 'clock.c'], []],
  'sa': [[sm_dep, fuzz_cmocka_dep], ['steps.c', '../unit/sa/rig.c'], []],
  'agents': [[fabric_dep, fuzz_cmocka_dep], ['steps.c', 'clock.c', '../unit/fabric/rig.c'], []],
  'rmpp': [[fabric_dep, fuzz_cmocka_dep], fuzz_wire, ['wire_send']],
  'cm': [[fabric_dep, fuzz_cmocka_dep], fuzz_wire, ['wire_send']],
  'manager': [[sm_dep, fabric_dep], fuzz_tamper + ['manager_port.c'], ['pthread_create']],
  'answers': [
    [sm_dep],
    fuzz_tamper + ['../../src/console/cfm/units.c'],
    ['pthread_create', 'pthread_setname_np', 'pthread_join'],
  ],
  'console': [
    [console_dep, fabric_dep],
    ['clock.c', 'tamper.c', 'manager_port.c', 'console_world.c'],
    [
      'pthread_create', 'console_announce_change', 'sm_poller_latest', 'sa_server_get_stats',
      'sa_server_list', 'smdb_is_failing', 'smdb_add_event', 'smdb_last_event_id',
      'smdb_list_events', 'smdb_list_associations', 'smdb_set_associations', 'unit_finder_list',
    ],
  ],
  'dat_ats': [
    [dat_headers_dep, rdma_dep],
    fuzz_tamper + ['../../src/dat/ucm/ats.c'],
    [
      'rdma_netdev_default', 'ibv_query_pkey', 'umad_open_port', 'umad_register',
      'umad_close_port', 'umad_send', 'umad_recv',
    ],
  ],
  'dat_scm': [
    [dat_headers_dep, rdma_dep],
    fuzz_dat + ['../../src/dat/scm/scm.c'],
    ['rdma_rc_connect', 'rdma_netdev_default', 'socket', 'bind', 'connect', 'send'],
  ],
  'dat_ucm': [
    [dat_headers_dep, rdma_dep],
    fuzz_dat + ['../../src/dat/ucm/ucm.c', '../../src/dat/ucm/handshake.c'],
    ['rdma_rc_connect'],
  ],
}

fuzz_main_lib = static_library('fuzz', 'fuzz.c', dependencies: base_dep, build_by_default: false)
fuzz_programs = []
foreach name, target : fuzz_targets
  link_args = ['-fsanitize=fuzzer']
  foreach function : target[2]
    link_args += '-Wl,--wrap=' + function
  endforeach
  fuzz_programs += executable(
    'fuzz_' + name,
    [name + '.c'] + target[1],
    include_directories: fuzz_inc,
    dependencies: target[0],
    link_whole: fuzz_main_lib,
    link_args: link_args,
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzz_programs)
