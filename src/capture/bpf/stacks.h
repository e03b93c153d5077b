/* Gives switches their stacks; bpf/stacks_shared.h tells how. All calls but open take NULL. */
#pragma once

#include "capture/bpf/loader.h"

/* Sizes the maps, before the programs are loaded. NULL unless the request wants stacks. */
struct stacks *stacks_open(struct sched_bpf *object, const struct capture_request *request);
/* After loading, and before the programs are attached. */
MUST_USE struct error *stacks_start(struct stacks *stacks);
void stacks_close(struct stacks *stacks);

/* Unwinds the copies taken so far. Call it before releasing events. */
void stacks_poll(struct stacks *stacks);
/* A sink that replaces sites by stack ids, defines those, and passes all on to `next`. */
struct sink *stacks_sink(struct stacks *stacks, struct sink *next);
/* Notes on what has no stack or no name. */
MUST_USE struct error *stacks_finish(struct stacks *stacks, struct sink *sink);
