view_sources += files(
  'bursts.c',
  'cause.c',
  'data.c',
  'kinds.c',
  'list.c',
  'marked.c',
  'segment.c',
  'slowest.c',
  'text.c',
  'view.c',
)
