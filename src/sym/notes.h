/* Why frames lack names, and what would give them. */
#pragma once

#include "sym/kernel.h"
#include "sym/process.h"

/* A zeroed one has nothing to say. */
struct name_gaps {
	struct map missing; /* these two hold the paths of files that left frames unnamed */
	struct map stripped;
	struct map pythons; /* pid -> bool: whether a function of its script was seen */
	u32 runtimes;	    /* a bit for each whose own functions are missing */
};

void name_gaps_free(struct name_gaps *gaps);

/* The bit of the runtime that generated the process's unnamed code. */
u32 runtime_of_jit(const struct process *process);
/* Looks for an interpreter without its script in the frames of a stack. */
void name_gaps_see(struct name_gaps *gaps, u32 pid, const char *frames);

/* Appends sentences, which the caller frees. */
void name_gaps_explain(const struct name_gaps *gaps, const struct library *library,
		       enum kernel_status kernel, string_vec *notes);
