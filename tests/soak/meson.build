executable('soak_verbs', 'peer.c', 'verbs.c', dependencies: [base_dep, verbs_dep, rdmacm_dep])
executable('soak_dat', 'peer.c', 'dat.c', dependencies: dat2_dep)
