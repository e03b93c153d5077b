/* Has the parser unwind a stack, and gives it each file as the walk comes to it. */
#pragma once

#include "sym/process.h"

void walk_stack(struct processes *all, struct process *process, const struct user_state *state,
		struct unwound *out);
