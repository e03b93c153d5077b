needs = [views]
sources = files(
  'help.c',
  'options.c',
  'slips.c',
)
cli = declare_dependency(
  link_with: static_library('cli', sources, dependencies: needs),
  dependencies: needs,
)
