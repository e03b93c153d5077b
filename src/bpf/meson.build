clang = find_program('clang')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')

bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
if bpf_arch == ''
  error('schedwhy supports x86-64 and arm64 only')
endif

# The programs need libbpf's headers and our own, but none of the kernel's or the C library's.
bpf_compile = [
  clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-Wall',
  get_option('werror') ? '-Werror' : '-Wno-error',
  '-I' + meson.current_source_dir() / '..',
  '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
  '-fdebug-prefix-map=' + meson.project_source_root() + '=.',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
bpf_object = custom_target(
  input: 'sched.bpf.c',
  output: 'sched.full.o',
  depfile: 'sched.full.d',
  command: bpf_compile + ['-D__TARGET_ARCH_' + bpf_arch],
)
# Linking drops the DWARF and keeps the BTF.
bpf_linked = custom_target(
  input: bpf_object,
  output: 'sched.bpf.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
skeleton = custom_target(
  input: bpf_linked,
  output: 'sched.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'sched_bpf'],
  capture: true,
)
