view_sources += files(
  'print.c',
  'usage.c',
  'view.c',
)
