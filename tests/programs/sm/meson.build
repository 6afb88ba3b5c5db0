executable('steered', 'steered.c', dependencies: sm_dep)
shared_module('meddle', 'meddle.c', name_prefix: '', dependencies: [ib_dep, umad_dep])
