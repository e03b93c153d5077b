cc.has_header('uthash.h', required: true)
needs = [root, threads]
sources = files(
  'confine.c',
  'error.c',
  'fatal.c',
  'file.c',
  'map.c',
  'mem.c',
  'parse.c',
  'pattern.c',
  'relay.c',
  'text.c',
  'timestamp.c',
  'vec.c',
)
base = declare_dependency(
  link_with: static_library('base', sources, dependencies: needs),
  dependencies: needs,
)
