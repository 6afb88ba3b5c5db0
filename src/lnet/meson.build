lnet_inc = include_directories('../../include')
lnet_deps = [mx_dep, threads_dep, dependency('yaml-0.1'), dependency('libisal')]

lnet_lib = static_library(
  'lnet',
  files(
    'config/config.c',
    'config/host.c',
    'config/modprobe.c',
    'config/options.c',
    'config/syntax.c',
    'config/yaml.c',
    'core/conn.c',
    'core/discovery.c',
    'core/loop.c',
    'core/md.c',
    'core/message.c',
    'core/node.c',
    'core/path.c',
    'core/peer.c',
    'core/receive.c',
    'core/request.c',
    'core/router.c',
    'driver/channel.c',
    'driver/lo.c',
    'driver/mxlnd_connect.c',
    'driver/mxlnd_transfer.c',
    'driver/o2ib_connect.c',
    'driver/o2ib_transfer.c',
    'driver/tcp_connect.c',
    'driver/tcp_stream.c',
    'nid.c',
    'wire/frame.c',
    'wire/header.c',
    'wire/ping.c',
    'wire/sock.c',
  ),
  include_directories: lnet_inc,
  dependencies: lnet_deps,
)
lnet_dep = declare_dependency(
  link_with: lnet_lib,
  include_directories: lnet_inc,
  dependencies: lnet_deps,
)

lnet_shared = shared_library(
  'weft-lnet',
  link_whole: lnet_lib,
  dependencies: lnet_deps,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'lnet.map',
  link_depends: 'lnet.map',
  version: '1.0.0',
  install: true,
)
install_headers('../../include/weft/lnet.h', subdir: 'weft')
import('pkgconfig').generate(
  name: 'weft-lnet',
  description: 'Lustre\'s network layer, in user space',
  libraries: ['-L${libdir}', '-lweft-lnet'],
)

# Built on the public interface, for the command.
selftest_dep = declare_dependency(
  link_with: static_library(
    'selftest',
    files(
      'selftest/client.c',
      'selftest/histogram.c',
      'selftest/pattern.c',
      'selftest/rpc.c',
      'selftest/server.c',
      'selftest/sessions.c',
      'wire/srpc.c',
    ),
    dependencies: lnet_dep,
  ),
  dependencies: lnet_dep,
)
