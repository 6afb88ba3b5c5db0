rdma_sources = files('mailbox.c', 'netdev.c', 'port.c', 'qp.c', 'sa.c')
rdma_deps = [base_dep, verbs_dep, umad_dep]

rdma_lib = static_library(
  'rdma',
  rdma_sources,
  dependencies: rdma_deps,
  gnu_symbol_visibility: 'hidden',
)
rdma_dep = declare_dependency(link_with: rdma_lib, dependencies: rdma_deps)

# Connections through rdma_cm.
hub_deps = [rdma_dep, rdmacm_dep]
hub_lib = static_library(
  'hub',
  files('host.c', 'hub.c', 'link.c', 'memory.c'),
  dependencies: hub_deps,
  gnu_symbol_visibility: 'hidden',
)
hub_dep = declare_dependency(link_with: hub_lib, dependencies: hub_deps)
