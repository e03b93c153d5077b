needs = [model, cc.find_library('m', required: false)]
sources = files(
  'blame.c',
  'block_lists.c',
  'blocks.c',
  'breakdown.c',
  'cpu_log.c',
  'critical_path.c',
  'distribution.c',
  'evidence.c',
  'explanation.c',
  'findings.c',
  'history.c',
  'history_totals.c',
  'idle.c',
  'intervals.c',
  'locks.c',
  'owner.c',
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
