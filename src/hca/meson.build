hca_table_sources = files('file.c', 'libc.c')
hca_sources = hca_table_sources + files(
  'control.c',
  'libc/close.c',
  'libc/io.c',
  'libc/open.c',
  'libc/stat.c',
  'net/interface.c',
  'net/names.c',
  'net/netlink.c',
  'net/socket.c',
  'path.c',
)

subdir('mad')
subdir('verbs')
subdir('cm')

# It lives inside other people's programs, so it links libc alone.
hca_lib = shared_library(
  'weft-hca',
  hca_sources,
  dependencies: fabric_shared_dep,
  c_args: ['-fno-plt', '-ftls-model=initial-exec', '-fno-delete-null-pointer-checks'],
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-z,now',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'weft',
)
