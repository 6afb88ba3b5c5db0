rdma_sources = files('mailbox.c', 'netdev.c', 'port.c', 'qp.c', 'sa.c')
rdma_deps = [base_dep, verbs_dep, umad_dep]

rdma_lib = static_library(
  'rdma',
  rdma_sources,
  dependencies: rdma_deps,
  gnu_symbol_visibility: 'hidden',
)
rdma_dep = declare_dependency(link_with: rdma_lib, dependencies: rdma_deps)
