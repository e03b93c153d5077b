cc.has_header('libiberty/demangle.h', required: true)
sym_needs = [
  libs['base'],
  dependency('libdw'),
  dependency('libelf'),
  dependency('zlib'),
  cc.find_library('iberty'),
]
sym = declare_dependency(
  link_with: static_library(
    'sym',
    ['binary.c', 'jit.c', 'kernel.c', 'locate.c', 'process.c', 'symbols.c', 'symtab.c', 'unwind.c'],
    include_directories: src,
    dependencies: sym_needs,
  ),
  include_directories: src,
  dependencies: sym_needs,
)
