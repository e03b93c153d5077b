/* Tells the language runtime of a process by the code that it has mapped. */
#pragma once

#include "sym/process.h"

/* A zeroed one is empty. */
struct runtimes {
	struct map watched;  /* pid -> struct runtime_watch */
	struct map programs; /* an interned path and an inode -> the runtime */
};

void runtimes_free(struct runtimes *runtimes);
void runtimes_watch(struct runtimes *runtimes, struct processes *all, u32 pid);
/* As symbols_find_runtimes. */
void runtimes_find(struct runtimes *runtimes, struct processes *all, runtime_fn *found,
		   void *context);
