/* Prints a stack profile. `threads` has one row per thread. */
#pragma once

#include "base/text.h"
#include "output/flame.h"
#include "output/output.h"

/* The ranking, cut after `top` rows (0: never). */
void stacks_print_text(const struct output *out, const struct summary *threads,
		       const struct stack_profile *profile, size_t top);
/* All rows, as JSON or CSV. */
void stacks_print_data(const struct output *out, const struct summary *threads,
		       const struct stack_profile *profile);
/* "name;outermost;...;innermost_[k] microseconds", as flame graph tools read it. */
void stacks_print_folded(FILE *file, const struct stack_profile *profile);
/* Replaces the file's contents by a gzipped pprof profile. The rows must be by thread. */
MUST_USE struct error *stacks_write_pprof(int fd, const char *path, const struct model *model,
					  const struct stack_profile *profile);

/* "12.4 s blocked and 3.1 ms of CPU wait", of the states asked for. The caller frees it. */
char *stacks_totals(const struct stack_profile *profile);
u64 stacks_unknown_ns(const struct summary *threads);
