# The library itself is loaded only when --listen is given.
http_header = http.partial_dependency(compile_args: true)
needs = [report, capture, import, http_header, cc.find_library('dl', required: false)]
sources = files(
  'cmd_cpus.c',
  'cmd_doctor.c',
  'cmd_explain.c',
  'cmd_latency.c',
  'cmd_metrics.c',
  'cmd_migrations.c',
  'cmd_record.c',
  'cmd_stacks.c',
  'cmd_stat.c',
  'cmd_timehist.c',
  'cmd_timeline.c',
  'cmd_top.c',
  'cmd_watch.c',
  'destination.c',
  'help.c',
  'history_run.c',
  'keeper.c',
  'listener.c',
  'options.c',
  'privileges.c',
  'run.c',
  'session.c',
  'signals.c',
  'thread_probe.c',
)
cli = declare_dependency(
  link_with: static_library('cli', sources, http.found() ? 'http.c' : 'http_stub.c', dependencies: needs),
  dependencies: needs,
)
