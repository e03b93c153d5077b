needs = [analysis, dependency('json-c')]
sources = files(
  'document.c',
  'explain_data.c',
  'explain_text.c',
  'history.c',
  'history_columns.c',
  'history_totals.c',
  'moment.c',
  'output.c',
  'phrases.c',
  'routes.c',
  'stat.c',
  'table.c',
  'verdict.c',
)
output = declare_dependency(
  link_with: static_library('output', sources, dependencies: needs),
  dependencies: needs,
)
