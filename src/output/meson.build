needs = [analysis, dependency('json-c')]
sources = files(
  'budget.c',
  'document.c',
  'explain_data.c',
  'explain_text.c',
  'finding_next.c',
  'finding_text.c',
  'findings.c',
  'flame.c',
  'flame_svg.c',
  'held_rows.c',
  'history.c',
  'history_columns.c',
  'history_totals.c',
  'moment.c',
  'objects.c',
  'output.c',
  'phrases.c',
  'proto.c',
  'routes.c',
  'stat.c',
  'table.c',
)

# Each asset becomes a header that holds it as a string.
embed = find_program('../../scripts/embed.sh')
foreach file : ['flame.css', 'flame.js']
  sources += custom_target(input: file, output: '@PLAINNAME@.h', command: [embed, '@INPUT@', '@OUTPUT@'])
endforeach

output = declare_dependency(
  link_with: static_library('output', sources, dependencies: needs),
  dependencies: needs,
)
