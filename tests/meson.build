# Workloads stay free of sanitizers, which would add threads and change their timing.
foreach file : run_command(list, 'workloads', '*.c', check: false).stdout().split()
  executable(
    fs.stem(file),
    file,
    dependencies: threads,
    c_args: ['-U_GNU_SOURCE'],
    override_options: ['b_sanitize=none'],
  )
endforeach

executable('both_ways', 'tools/both_ways.c', dependencies: [libs['report'], libs['capture']])

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach file : run_command(list, 'unit', 'test_*.c', check: false).stdout().split()
    test(
      fs.stem(file),
      executable(fs.stem(file), file, dependencies: [cmocka, libs['report'], libs['capture'], libs['import']]),
      workdir: meson.project_source_root(),
      timeout: 300,
    )
  endforeach
endif
if get_option('fuzz')
  subdir('fuzz')
endif
