/*
 * Gives events their stacks, and objects their names and sites; bpf/stacks_shared.h tells how. All
 * calls but open take NULL.
 */
#pragma once

#include "capture/bpf/loader.h"

/* Sizes the maps, before the programs are loaded. NULL unless the programs will copy stacks. */
struct stacks *stacks_open(struct sched_bpf *object, const struct capture_request *request);
/* Before the programs are attached. Unwinding runs at `nice`. May add FEATURE_PROFILE to `info`. */
MUST_USE struct error *stacks_start(struct stacks *stacks, int nice, struct source_info *info);
void stacks_close(struct stacks *stacks);

/* A traced process, whose TEXT_RUNTIME will be among the texts. */
void stacks_add_process(struct stacks *stacks, u32 pid);
/* Whether the copies taken before `time_ns` are unwound, or have been waited for long enough. */
bool stacks_caught_up(struct stacks *stacks, u64 time_ns);
/* Sends the texts that are ready. Call it before releasing events. */
MUST_USE struct error *stacks_send_texts(struct stacks *stacks, struct sink *sink);
/*
 * How far to release events, of which those up to `until_ns` are in order. They are held back for
 * their stacks, but for a second at most: the text of a stack can also follow its event.
 */
u64 stacks_release_ns(struct stacks *stacks, u64 until_ns);
/* A sink that replaces sites by stack ids, and passes all on to `next`. */
struct sink *stacks_sink(struct stacks *stacks, struct sink *next);
/* Sends the last texts, and notes on what has no stack or no name. */
MUST_USE struct error *stacks_finish(struct stacks *stacks, struct sink *sink);
