# All the libraries land in this one folder, and find each other there as they do once installed.
dat_inc = include_directories('../../include')
dat_headers_dep = declare_dependency(include_directories: dat_inc, dependencies: base_dep)
dat_linking = { 'build_rpath': '$ORIGIN', 'install_rpath': '$ORIGIN', 'install': true }

dat_conf_deps = [dat_headers_dep, verbs_dep]
dat_conf_dep = declare_dependency(
  link_with: static_library(
    'dat-conf',
    files('registry/conf.c', 'registry/present.c'),
    c_args: '-DDAT_SYSCONFDIR="@0@"'.format(get_option('prefix') / get_option('sysconfdir')),
    dependencies: dat_conf_deps,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: dat_conf_deps,
)

dat2_sources = files(
  'registry/adapters.c',
  'registry/calls.c',
  'registry/providers.c',
  'registry/strerror.c',
)

# No library is ever unloaded, since a stale handle must still lead somewhere.
dat2_lib = shared_library(
  'dat2',
  dat2_sources,
  dependencies: [dat_conf_dep, threads_dep],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'registry/exports.map',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'registry/exports.map',
  version: '2.0.0',
  kwargs: dat_linking,
)
dat2_dep = declare_dependency(link_with: dat2_lib, dependencies: dat_headers_dep)

dapl_core_sources = files(
  'core/async.c',
  'core/attributes.c',
  'core/cno.c',
  'core/completion.c',
  'core/connect.c',
  'core/counters.c',
  'core/cr.c',
  'core/datagram.c',
  'core/device.c',
  'core/ep.c',
  'core/evd.c',
  'core/evd_queue.c',
  'core/evd_wait.c',
  'core/extensions.c',
  'core/handle.c',
  'core/ia.c',
  'core/link.c',
  'core/lmr.c',
  'core/lock.c',
  'core/log.c',
  'core/loop.c',
  'core/object.c',
  'core/post.c',
  'core/provider.c',
  'core/pz.c',
  'core/queue.c',
  'core/rmr.c',
  'core/settings.c',
  'core/sp.c',
  'core/srq.c',
  'core/watermark.c',
)
dapl_wire_sources = files('wire/message.c')
dapl_core_deps = [dat2_dep, rdma_dep, threads_dep]
dapl_core_lib = static_library(
  'dapl-core',
  dapl_core_sources,
  dependencies: dapl_core_deps,
  gnu_symbol_visibility: 'hidden',
)
dapl_wire_dep = declare_dependency(
  link_with: static_library(
    'dapl-wire',
    dapl_wire_sources,
    dependencies: dapl_core_deps,
    gnu_symbol_visibility: 'hidden',
  ),
)

dapl_mcm_engine_sources = files(
  'mcm/cq.c',
  'mcm/device.c',
  'mcm/engine.c',
  'mcm/frame.c',
  'mcm/memory.c',
  'mcm/path.c',
  'mcm/qp.c',
  'mcm/requester.c',
  'mcm/responder.c',
)
dapl_mcm_sources = files('mcm/handshake.c', 'mcm/kind.c', 'mcm/mcm.c', 'mcm/tether.c')

# A provider is the core and one connection manager: its name, symbol version, files and needs.
dapl_providers = [
  ['daplofa', 'DAPL_CMA_2.0', files('cma/cma.c', 'cma/farewell.c'), [rdmacm_dep]],
  ['daploscm', 'DAPL_SCM_2.0', files('scm/scm.c'), [dapl_wire_dep]],
  ['daploucm', 'DAPL_OCM_2.0', files('ucm/ats.c', 'ucm/handshake.c', 'ucm/ucm.c'), [dapl_wire_dep]],
  ['daplomcm', 'DAPL_MCM_2.0', dapl_mcm_sources + dapl_mcm_engine_sources, [mix_dep]],
]
foreach provider : dapl_providers
  exports = configure_file(
    input: 'provider.map.in',
    output: provider[0] + '.map',
    configuration: { 'VERSION': provider[1] },
  )
  shared_library(
    provider[0],
    provider[2],
    link_whole: dapl_core_lib,
    dependencies: dapl_core_deps + provider[3],
    gnu_symbol_visibility: 'hidden',
    link_args: [
      '-Wl,--version-script=' + meson.current_build_dir() / provider[0] + '.map',
      '-Wl,-z,nodelete',
    ],
    link_depends: exports,
    version: '2.0.0',
    kwargs: dat_linking,
  )
endforeach

dat1_lib = shared_library(
  'dat',
  files('v1/calls.c', 'v1/names.c', 'v1/structures.c'),
  dependencies: dat_headers_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'v1/exports.map',
  link_depends: 'v1/exports.map',
  version: '1.0.2',
  kwargs: dat_linking,
)

install_subdir('../../include/dat', install_dir: get_option('includedir'))
install_subdir('../../include/dat2', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'dat',
  description: 'The DAT 1.2 interface to RDMA (uDAPL)',
  libraries: ['-L${libdir}', '-ldat'],
)
import('pkgconfig').generate(
  name: 'dat2',
  description: 'The DAT 2.0 interface to RDMA (uDAPL)',
  libraries: ['-L${libdir}', '-ldat2'],
)
