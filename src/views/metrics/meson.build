view_sources += files(
  'exposition.c',
  'listener.c',
  'privileges.c',
  'series.c',
  'textfile.c',
  'view.c',
)
view_sources += files(http.found() ? 'http.c' : 'http_stub.c')
# The library itself is loaded only when --listen is given.
view_needs += [http.partial_dependency(compile_args: true), cc.find_library('dl', required: false)]
