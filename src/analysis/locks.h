/*
 * Who held a lock when. Each thread that wakes a waiter has just released the lock, so the order of
 * the wakeups on one object gives the chain of its holders, whatever library made it.
 */
#pragma once

#include "analysis/breakdown.h"

/* Observes `model`, and remembers as many of the latest releases as fit in about `bytes`. */
struct locks *locks_new(struct model *model, size_t bytes);
void locks_free(struct locks *locks);

static inline bool object_is_lock(u64 object)
{
	return object_kind(object) == OBJECT_LOCK || object_kind(object) == OBJECT_KERNEL_LOCK;
}

/* The thread that held the lock at `time_ns`, and until when; NULL if that is not known. */
const struct thread *locks_holder_at(const struct locks *locks, u64 object, u64 time_ns,
				     u64 *until_ns);
/* Who has the lock now that an open block waits for; NULL if that is not known. */
const struct thread *locks_present_holder(const struct locks *locks, const struct block *block);
/*
 * Divides a block on a lock among the holders; the parts add up to the block. Past the first 16
 * holders, the rest of the block is divided by 16 evenly spaced looks.
 */
void locks_add_holders(const struct locks *locks, const struct block *block,
		       struct breakdown *into);
