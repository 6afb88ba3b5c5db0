foreach name : ['path_load', 'relay']
  executable(name, name + '.c', dependencies: [ib_dep, umad_dep])
endforeach
shared_module('full_disk', 'full_disk.c', name_prefix: '')
