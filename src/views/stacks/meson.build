view_sources += files(
  'data.c',
  'pprof.c',
  'print.c',
  'view.c',
)
