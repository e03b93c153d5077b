view_sources += files(
  'app_spans.c',
  'axis.c',
  'detail.c',
  'facts.c',
  'glyphs.c',
  'html.c',
  'objects.c',
  'pack.c',
  'perfetto.c',
  'perfetto_threads.c',
  'pftrace.c',
  'sites.c',
  'terminal.c',
  'texts.c',
  'timeline.c',
  'track.c',
  'view.c',
)

# main comes last, and a module after those whose constants it reads while it loads.
page_files = files('page/timeline.html', 'page/theme.css', 'page/timeline.css')
foreach module : [
  'states', 'format', 'dom', 'track', 'unpack', 'app_spans', 'samples', 'colors', 'decode', 'waits',
  'rows', 'store', 'address', 'surface', 'paint', 'marks', 'describe', 'navigate', 'pointer',
  'panel', 'thread_view', 'cpu_view', 'ruler', 'details', 'table', 'histogram', 'summary', 'theme',
  'controls', 'main',
]
  page_files += files('page' / module + '.js')
endforeach
view_assets += custom_target(
  input: page_files,
  output: 'timeline.html',
  command: [find_program('page/join.sh'), '@INPUT@'],
  capture: true,
)
view_needs += zlib
