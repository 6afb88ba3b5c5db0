foreach name : ['agents', 'mads', 'faults']
  executable('test_' + name, 'test_' + name + '.c', 'rig.c', dependencies: [fabric_dep, cmocka_dep])
endforeach

# The rig defines all that network.c and handshake.c do, so neither is linked.
relay_rig_link_args = []
foreach function : [
  'accept4', 'bind', 'connect', 'folder_claim', 'folder_clear_views', 'folder_close',
  'folder_connect', 'folder_make_cache', 'folder_open', 'folder_release', 'getsockname', 'listen',
  'listener_open', 'message_receive', 'message_send', 'mkdirat', 'mkdirs', 'openat', 'openat64',
  'pthread_create', 'pthread_join', 'relay_announce_ready', 'relay_loop', 'setsockopt', 'socket',
  'tcp_port_listens',
]
  relay_rig_link_args += '-Wl,--wrap=' + function
endforeach
relay_rig_dep = declare_dependency(
  sources: files('relay_rig.c'),
  link_args: relay_rig_link_args,
  link_with: relay_lib,
  dependencies: [fabric_dep, dependency('libsodium')],
)
executable('test_relay', 'test_relay.c', dependencies: [relay_rig_dep, cmocka_dep])
