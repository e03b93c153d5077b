cc.has_header('libiberty/demangle.h', required: true)
needs = [base, zlib, dependency('libdw'), dependency('libelf'), cc.find_library('iberty')]
sources = files(
  'binary.c',
  'demangle.c',
  'jit.c',
  'kernel.c',
  'locate.c',
  'probe_points.c',
  'process.c',
  'symbols.c',
  'symtab.c',
  'unwind.c',
)
sym = declare_dependency(
  link_with: static_library('sym', sources, dependencies: needs),
  dependencies: needs,
)
