/* Walks a copy of a user stack. */
#pragma once

#include "sym/process.h"

void unwind(struct processes *all, struct process *process, const struct user_state *state,
	    struct unwound *out);
