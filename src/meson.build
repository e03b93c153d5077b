# One static library per folder, in the order of docs/architecture.md.
src = include_directories('.')

libbpf = dependency('libbpf', version: '>=0.5')
zstd = dependency('libzstd')
json = dependency('json-c')
curses = dependency('ncursesw')
maths = cc.find_library('m', required: false)
threads = dependency('threads')
http = dependency('libmicrohttpd', required: get_option('http'))
cc.has_header('uthash.h', required: true)

config = configuration_data()
config.set_quoted('SCHEDWHY_VERSION', meson.project_version())
config.set_quoted('LIBEXEC_FROM_BIN', '..' / get_option('libexecdir') / 'schedwhy')
config.set10('HAVE_HTTP', http.found())
configure_file(output: 'config.h', configuration: config)

list = ['sh', '-c', 'find "$0" -name "$1" 2>/dev/null | sort']
embed = find_program('../scripts/embed.sh')
assets = []
foreach pattern : ['*.js', '*.css', '*.html']
  foreach file : run_command(list, 'report', pattern, check: false).stdout().split()
    assets += custom_target(input: file, output: '@PLAINNAME@.h', command: [embed, '@INPUT@', '@OUTPUT@'])
  endforeach
endforeach

skeleton = []
if fs.exists('bpf/meson.build')
  subdir('bpf')
endif
sym = declare_dependency()
import = declare_dependency()
libs = {}
foreach folder : ['base', 'stream', 'sym', 'capture', 'import', 'model', 'analysis', 'report', 'cli']
  needs = {
    'base': [],
    'stream': ['base'],
    'sym': ['base'],
    'capture': ['stream', 'sym'],
    'import': ['stream', 'sym'],
    'model': ['stream'],
    'analysis': ['model'],
    'report': ['analysis'],
    'cli': ['report', 'capture', 'import'],
  }[folder]
  deps = {
    'stream': [zstd],
    'capture': [libbpf, threads],
    'analysis': [maths],
    'report': [json, curses, zstd, dependency('zlib')],
    'cli': [http.partial_dependency(compile_args: true), cc.find_library('dl', required: false)],
  }.get(folder, [])
  foreach need : needs
    deps += libs[need]
  endforeach
  if fs.exists(folder / 'meson.build')
    subdir(folder)
    libs += {folder: get_variable(folder)}
    continue
  endif
  sources = []
  foreach file : run_command(list, folder, '*.c', check: false).stdout().split()
    if file != 'cli/main.c'
      sources += file
    endif
  endforeach
  if sources.length() == 0
    libs += {folder: declare_dependency(include_directories: src, dependencies: deps)}
    continue
  endif
  sources += {'capture': [skeleton], 'report': assets}.get(folder, [])
  lib = static_library(folder, sources, include_directories: src, dependencies: deps)
  if folder == 'cli'
    libs += {folder: declare_dependency(link_whole: lib, include_directories: src, dependencies: deps)}
  else
    libs += {folder: declare_dependency(link_with: lib, include_directories: src, dependencies: deps)}
  endif
endforeach

if fs.exists('cli/main.c')
  schedwhy = executable('schedwhy', 'cli/main.c', dependencies: libs['cli'], install: true)
endif
if fs.exists('convert/meson.build')
  subdir('convert')
endif
