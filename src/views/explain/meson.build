view_sources += files(
  'bottleneck.c',
  'data.c',
  'explanation.c',
  'lists.c',
  'text.c',
  'view.c',
)
