relay_deps = [fabric_dep, dependency('libfabric'), dependency('libsodium')]
relay_lib = static_library(
  'relay',
  files(
    'dial.c',
    'guest.c',
    'guest_channel.c',
    'handshake.c',
    'head.c',
    'link.c',
    'local.c',
    'local_command.c',
    'local_verbs.c',
    'member.c',
    'mirror.c',
    'network.c',
    'relay.c',
    'stand_in.c',
    'stream.c',
  ),
  dependencies: relay_deps,
)
relay_dep = declare_dependency(link_with: relay_lib, dependencies: relay_deps)

executable(
  'weft-relay',
  'main.c',
  dependencies: relay_dep,
  install: true,
  install_dir: get_option('libdir') / 'weft',
)
