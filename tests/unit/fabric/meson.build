foreach name : ['agents', 'mads', 'faults']
  executable('test_' + name, 'test_' + name + '.c', 'rig.c', dependencies: [fabric_dep, cmocka_dep])
endforeach
