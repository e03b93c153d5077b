/*
 * Gives events their stacks, and objects their names and sites; bpf/stacks_shared.h tells how. All
 * calls but open take NULL.
 */
#pragma once

#include "capture/bpf/loader.h"
#include "capture/stacks/ids.h"

/* Sizes the maps, before the programs are loaded. NULL unless the programs will copy stacks. */
struct stacks *stacks_open(struct sched_bpf *object, const struct capture_request *request);
/*
 * Before the programs are attached. Unwinding runs at `nice`, and `*ids` lasts until closing. It
 * may add FEATURE_PROFILE to `info`.
 */
MUST_USE struct error *stacks_start(struct stacks *stacks, int nice, struct source_info *info,
				    struct stack_ids **ids);
void stacks_close(struct stacks *stacks);
/* Sends the last texts, and notes on what has no stack or no name. */
MUST_USE struct error *stacks_finish(struct stacks *stacks, struct sink *sink);
