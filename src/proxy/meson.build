proxy_deps = [mix_dep, libevent_dep, jansson_dep]
proxy_lib = static_library(
  'proxy',
  files('client.c', 'config.c', 'connection.c', 'pool.c', 'proxy.c', 'pump.c', 'status.c'),
  dependencies: proxy_deps,
)
proxy_dep = declare_dependency(link_with: proxy_lib, dependencies: proxy_deps)
