/* What threads were blocked on, and who woke them. Ask the source for WANT_CAUSES. */
#pragma once

#include "analysis/breakdown.h"

/*
 * A wait in a blocked state. A futex wait that ends in a timeout is a timed sleep, which is how a
 * JVM sleeps. But timeouts on one futex that lead up to a wakeup by a thread, as on Python's GIL,
 * are one wait for that thread: then `start_ns` reaches back over blocks that were already given.
 */
struct block {
	u64 start_ns;
	u64 end_ns;
	struct owner waker; /* OWNER_UNKNOWN if none was seen */
	u8 state;
	u8 reason;
	bool open; /* it has not ended, or had not when tracing did */
};

struct blocked_on {
	u8 reason;
	u64 time_ns;
	u64 count;
	u64 timeouts; /* blocks that a timer ended */
};

typedef VEC(struct blocked_on) blocked_on_vec;

/* Adds `more` to the entry with its reason. */
void blocked_on_add(blocked_on_vec *reasons, const struct blocked_on *more);
/* Largest first. */
void blocked_on_sort(blocked_on_vec *reasons);

/* Observes `model`, which must get no events after causes_free. */
struct causes *causes_new(struct model *model);
void causes_free(struct causes *causes);

/* For the blocks that have ended so far. Unsorted; valid until the next event. */
const blocked_on_vec *causes_blocked_on(const struct causes *causes, const struct thread *thread);
/* Adds the time that each known waker ended, tagged with the reason for the block. */
void causes_add_wakers(const struct causes *causes, const struct thread *thread,
		       struct breakdown *into);

typedef void block_callback(void *context, struct thread *thread, const struct block *block);
/* Calls `blocked` as each block is delivered. There is room for two callbacks. */
void causes_on_block(struct causes *causes, block_callback *blocked, void *context);
/* Whether the thread is blocked now. */
bool causes_open_block(const struct causes *causes, const struct thread *thread,
		       struct block *block);
