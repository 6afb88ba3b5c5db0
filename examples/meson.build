# Users build these in their own way. They are listed so that the linters see them.
executable('fetch', 'ci/fetch.c', dependencies: [rdmacm_dep, verbs_dep], build_by_default: false)
executable('dat-hello', 'dat/hello.c', dependencies: dat2_dep, build_by_default: false)

mpi_dep = dependency('ompi-c', required: false, include_type: 'system')
if mpi_dep.found()
  executable('alltoall', 'mpi/alltoall.c', dependencies: mpi_dep, build_by_default: false)
endif
