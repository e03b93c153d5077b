view_sources += files(
  'destination.c',
  'excerpt.c',
  'view.c',
)
