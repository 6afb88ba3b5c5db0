sqlite_dep = dependency('sqlite3')
sm_deps += [sqlite_dep, threads_dep]
sm_sources += files(
  'events.c',
  'file.c',
  'schema.c',
  'service.c',
  'smdb.c',
  'sql.c',
  'subnet.c',
  'tables.c',
)
