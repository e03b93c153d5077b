executable('schedwhy-demo', 'demo.c', dependencies: threads, override_options: ['b_sanitize=none'])
