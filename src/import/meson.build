traceevent = dependency('libtraceevent', include_type: 'system')
needs = [stream, sym, zlib, dependency('liblzma'), dependency('json-c'), traceevent]
sources = files(
  'decoders.c',
  'formats.c',
  'import.c',
  'input.c',
  'native.c',
  'perf/chains.c',
  'perf/file.c',
  'perf/perf.c',
  'perf/records.c',
  'perf/tracing.c',
  'queue.c',
  'scope.c',
  'spans/csv.c',
  'spans/json.c',
  'spans/log.c',
  'states.c',
  'survey.c',
  'tasks.c',
  'text/frames.c',
  'text/line.c',
  'text/payload.c',
  'text/text.c',
  'trace.c',
  'tracepoint.c',
  'translate.c',
  'wakers.c',
)
import = declare_dependency(
  link_with: static_library('import', sources, dependencies: needs),
  dependencies: needs,
)
