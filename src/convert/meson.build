# These keep libtracecmd and babeltrace, and their crashes on damaged files, out of the main program.
converters = {
  'tracedat': ['libtracecmd', ['tracedat.c', 'dat_file.c']],
  'ctf': ['babeltrace2', ['ctf.c', 'ctf_events.c', 'ctf_graph.c']],
}
foreach name, parts : converters
  library = dependency(parts[0], required: get_option(name), include_type: 'system')
  if library.found()
    executable(
      'schedwhy-' + name,
      ['main.c'] + parts[1],
      dependencies: [import, library],
      install: true,
      install_dir: get_option('libexecdir') / 'schedwhy',
    )
  endif
endforeach
