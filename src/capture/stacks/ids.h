/*
 * Replaces the sites in events (bpf/stacks_shared.h) by stack ids, and sends the texts that the
 * worker makes. All calls but open take NULL, and none but finish waits.
 */
#pragma once

#include "capture/backend.h"
#include "capture/stacks/worker.h"

struct stack_ids;

MUST_USE struct error *stack_ids_open(const struct stack_worker_setup *setup,
				      struct stack_ids **out);
void stack_ids_close(struct stack_ids *ids);

/* A traced process, whose TEXT_RUNTIME will be among the texts. */
void stack_ids_add_process(struct stack_ids *ids, u32 pid);
/* As stack_worker_add_record. Returns the site, if it is a sample. */
u32 stack_ids_add_record(struct stack_ids *ids, const struct perf_event_header *record);
/* Whether the copies taken before `time_ns` are unwound, or have been waited for long enough. */
bool stack_ids_caught_up(struct stack_ids *ids, u64 time_ns);
/* Sends the texts that are ready. Call it before releasing events. */
MUST_USE struct error *stack_ids_send_texts(struct stack_ids *ids, struct sink *sink);
/*
 * How far to release events, of which those up to `until_ns` are in order. They are held back for
 * their stacks, but for a second at most: the text of a stack can also follow its event.
 */
u64 stack_ids_release_ns(struct stack_ids *ids, u64 until_ns);
/* A sink that replaces sites by stack ids, and passes all on to `next`. */
struct sink *stack_ids_sink(struct stack_ids *ids, struct sink *next);
/* Sends the last texts, and notes on what has no name. Events may still follow. */
MUST_USE struct error *stack_ids_finish(struct stack_ids *ids, struct sink *sink);
