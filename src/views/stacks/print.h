/* Prints a stack profile. `threads` has one row per thread. */
#pragma once

#include "base/text.h"
#include "output/flame.h"
#include "output/output.h"

/* The ranking in text, cut after `top` rows (0: never), or all rows as JSON or CSV. */
void stacks_print(const struct output *out, const struct summary *threads,
		  const struct stack_profile *profile, size_t top);
/* "name;outermost;...;innermost_[k] microseconds", as flame graph tools read it. */
void stacks_print_folded(FILE *file, const struct stack_profile *profile);
/* "12.4 s blocked and 3.1 ms of CPU wait", as far as those states were asked for. */
struct label stacks_totals(const struct stack_profile *profile);
