cli_sources = files('locate.c', 'main.c')
cli_deps = [
  base_dep,
  jansson_dep,
  declare_dependency(compile_args: '-DWEFT_LIBDIR="@0@"'.format(get_option('libdir'))),
]

subdir('check')
subdir('console')
subdir('dat')
subdir('demo')
subdir('doctor')
subdir('fabric')
subdir('lnet')
subdir('proxy')
subdir('route')
subdir('sm')
subdir('topo')

weft_exe = executable('weft', cli_sources, dependencies: cli_deps, install: true)
