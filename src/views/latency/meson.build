view_sources += files(
  'collect.c',
  'print.c',
  'view.c',
)
