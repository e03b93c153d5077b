view_sources += files(
  'print.c',
  'view.c',
)
