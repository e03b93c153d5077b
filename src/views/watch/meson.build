view_sources += files(
  'log.c',
  'triggers.c',
  'view.c',
)
