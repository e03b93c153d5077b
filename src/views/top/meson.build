view_sources += files(
  'columns.c',
  'detail.c',
  'grid.c',
  'heading.c',
  'help.c',
  'keys.c',
  'list.c',
  'meters.c',
  'plain.c',
  'screen.c',
  'thread_detail.c',
  'thread_probe.c',
  'top.c',
  'view.c',
)
view_needs += dependency('ncursesw')
