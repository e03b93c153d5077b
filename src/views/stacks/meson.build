view_sources += files(
  'flame.c',
  'print.c',
  'view.c',
)
view_assets += files(
  'flame.css',
  'flame.js',
)
