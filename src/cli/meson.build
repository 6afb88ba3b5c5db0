cli_sources = files('main.c')
cli_deps = [base_dep, jansson_dep]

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
