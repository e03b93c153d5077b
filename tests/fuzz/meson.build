# Each fuzz_NAME.c is one libFuzzer program; see run.
foreach file : run_command(list, '.', 'fuzz_*.c', check: true).stdout().split()
  executable(
    fs.stem(file),
    file,
    dependencies: [libs['report'], libs['capture'], libs['import']],
    link_args: '-fsanitize=fuzzer',
  )
endforeach
