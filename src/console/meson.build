fs = import('fs')

# D3's modules, each after those that it needs.
page_files = []
foreach name : [
  'array', 'collection', 'color', 'dispatch', 'ease', 'format', 'interpolate', 'selection', 'time',
  'time-format', 'timer', 'drag', 'scale', 'transition', 'zoom',
]
  module = get_option('d3') / 'd3-@0@/dist/d3-@0@.min.js'.format(name)
  if not fs.is_file(module)
    error(module, 'is missing: install node-d3-scale and node-d3-zoom, or set -Dd3=FOLDER')
  endif
  page_files += files(module)
endforeach
subdir('page')

console_assets = custom_target(
  input: [files('api/openapi.yaml'), page_files],
  output: 'assets.c',
  command: [import('python').find_installation(modules: 'yaml'), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)

console_deps = [
  sm_dep,
  jansson_dep,
  math_dep,
  libevent_dep,
  dependency('libevent_extra'),
  dependency('expat'),
]
console_lib = static_library(
  'console',
  console_assets,
  files(
    'api/cable.c',
    'api/changes.c',
    'api/events.c',
    'api/json.c',
    'api/map.c',
    'api/path.c',
    'api/preview.c',
    'api/records.c',
    'api/status.c',
    'api/storage.c',
    'api/subnet.c',
    'cfm/cfm.c',
    'cfm/plan.c',
    'cfm/units.c',
    'cim/cim.c',
    'cim/classes.c',
    'cim/request.c',
    'cim/xml.c',
    'files.c',
    'http/exchange.c',
    'http/guard.c',
    'http/server.c',
    'metrics.c',
    'model/expected.c',
    'model/find.c',
    'model/history.c',
    'model/problems.c',
    'model/tiers.c',
    'model/view.c',
    'routes.c',
    'service.c',
    'state.c',
  ),
  dependencies: console_deps,
)
console_dep = declare_dependency(link_with: console_lib, dependencies: console_deps)
