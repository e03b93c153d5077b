fuzzing = get_option('fuzz')
program = static_library(
  'program',
  ['imported.c', '../../src/cli/main.c'],
  c_args: ['-Dmain=schedwhy_main', '-Wno-missing-prototypes', '-DFUZZING=' + fuzzing.to_int().to_string()],
  dependencies: cli,
)

# Each fuzz_NAME.c is one libFuzzer program; see run. In other builds it is a test of its seeds.
foreach name : [
  'fuzz_options',
  'fuzz_perfdata',
  'fuzz_perfetto',
  'fuzz_recording',
  'fuzz_spans',
  'fuzz_symbols',
  'fuzz_text',
]
  target = executable(
    name,
    [name + '.c', fuzzing ? [] : 'replay.c'],
    dependencies: cli,
    link_with: program,
    link_args: fuzzing ? '-fsanitize=fuzzer' : [],
  )
  seeds = meson.current_source_dir() / 'seeds' / name.substring(5)
  if not fuzzing and import('fs').is_dir(seeds)
    test(name, target, args: seeds / '*', timeout: 300)
  endif
endforeach
