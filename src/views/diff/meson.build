view_sources += files(
  'causes.c',
  'collect.c',
  'compare.c',
  'gate.c',
  'graph.c',
  'headline.c',
  'markdown.c',
  'match.c',
  'print.c',
  'run.c',
  'trials.c',
  'view.c',
)
