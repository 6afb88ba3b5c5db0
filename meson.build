project(
  'weft',
  'c',
  version: '0.1.0',
  license: 'GPL-2.0-only OR BSD-2-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wformat=2',
  '-Wno-format-nonliteral',
  language: 'c',
)

threads_dep = dependency('threads')
math_dep = cc.find_library('m')
jansson_dep = dependency('jansson')
libevent_dep = dependency('libevent_core')
umad_dep = dependency('libibumad')
verbs_dep = dependency('libibverbs')
rdmacm_dep = dependency('librdmacm')

# Headers are included by folder: "base/log.h".
src_inc = include_directories('src')

# In dependency order: a folder may use only those above it.
subdir('src/base')
subdir('src/ib')
subdir('src/topo')
subdir('src/route')
subdir('src/sm')
subdir('src/console')
subdir('src/fabric')
subdir('src/hca')
subdir('src/rdma')
subdir('src/mix')
subdir('src/proxy')
subdir('src/dat')
subdir('src/mx')
subdir('src/lnet')
subdir('src/cli')
subdir('man')
subdir('packaging')

if get_option('tests')
  subdir('tests')
  subdir('examples')
endif
