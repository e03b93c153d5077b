# Each fuzz_NAME.c is one libFuzzer program; see run.
foreach name : [
  'fuzz_options',
  'fuzz_perfdata',
  'fuzz_recording',
  'fuzz_text',
]
  executable(
    name,
    name + '.c',
    dependencies: views,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
