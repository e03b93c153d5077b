needs = [model, cc.find_library('m', required: false)]
sources = files(
  'blame.c',
  'breakdown.c',
  'causes.c',
  'critical_path.c',
  'distribution.c',
  'explanation.c',
  'findings.c',
  'history.c',
  'history_totals.c',
  'intervals.c',
  'spans.c',
  'samples.c',
  'stacks.c',
  'stalls.c',
  'summary.c',
)
analysis = declare_dependency(
  link_with: static_library('analysis', sources, dependencies: needs),
  dependencies: needs,
)
