mix_deps = [rdma_dep, rdmacm_dep]
mix_sources = files('agent.c', 'call.c', 'channel.c', 'greeting.c', 'protocol.c', 'socket.c')
mix_lib = static_library(
  'mix',
  mix_sources,
  dependencies: mix_deps,
  gnu_symbol_visibility: 'hidden',
)
mix_dep = declare_dependency(link_with: mix_lib, dependencies: mix_deps)
