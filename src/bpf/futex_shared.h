/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells what a futex is used for, from how it is waited on and from the memory around it. The
 * programs do so at a switch, and the loader for the threads that were blocked before it attached.
 */
#pragma once

#include "bpf/objects_shared.h"

/* A selected thread, under its exit word or under its id in another pid namespace. */
struct known_thread {
	u32 tid;
	u32 inner_tid;
};

struct futex_use {
	u64 object;
	u64 address; /* of the word that stands for the object */
	u32 holder_tid;
	/*
	 * A mutex is waited on for the value 2, but so is a counter that happens to be there. Only
	 * the mutex is waited on for 2 again after a wakeup.
	 */
	bool may_be_lock;
};

/* Whoever includes this file defines these two. A failed read leaves zeroes. */
CORE_INLINE void futex_read(const struct futex_wait *wait, u64 address, void *to, u32 size);
CORE_INLINE struct known_thread futex_find_thread(const struct futex_wait *wait, u64 key);

enum {
	FUTEX_OP_WAIT = 0,
	FUTEX_OP_LOCK_PI = 6,
	FUTEX_OP_WAIT_BITSET = 9,
	FUTEX_OP_WAIT_REQUEUE_PI = 11,
	FUTEX_OP_LOCK_PI2 = 13,
	FUTEX_OP_MASK = 127,
	FUTEX_IS_PRIVATE = 128,
	FUTEX_IS_REALTIME = 256,
	FUTEX_OWNER_MASK = 0x3fffffff,
	MUTEX_CONTENDED = 2,
	CONDITION_FLAGS = 5, /* in the number of waiters: shared, and being destroyed */
	LARGEST_TID = 1 << 22,
	OWN_FRAME_BYTES = 512,
};

#define FUTEX_HAS_WAITERS 0x80000000U

/* The start of glibc's pthread_mutex_t. */
struct glibc_mutex {
	u32 word;
	u32 recursions;
	u32 owner;
	u32 users;
	u32 kind;
};

CORE_INLINE bool is_held_glibc_mutex(const struct glibc_mutex *mutex)
{
	bool recursive = (mutex->kind & 3) == 1;

	return mutex->owner - 1 < LARGEST_TID && mutex->users - 1 < LARGEST_TID &&
	       !(mutex->kind & ~0x3f3U) && (recursive || mutex->recursions <= mutex->kind >> 4);
}

/* `owner` is an id in the waiter's own pid namespace. */
CORE_INLINE u32 futex_holder(const struct futex_wait *wait, u32 owner)
{
	if (!owner)
		return TID_NONE;
	if (!wait->namespace)
		return owner;
	return futex_find_thread(wait, hash_mix(wait->namespace, owner)).tid ?: TID_NONE;
}

/*
 * A glibc condition's waiters take turns on two words. Before those come a group's size, and the
 * number of waiters times 8. Unlike Rust, glibc names the real-time clock when it has no timeout.
 */
CORE_INLINE bool is_glibc_condition(const struct futex_wait *wait)
{
	struct {
		u32 group_size;
		u32 waiters;
	} before = { 0 };
	bool shared = !(wait->operation & FUTEX_IS_PRIVATE);

	if (!wait->timed && !(wait->operation & FUTEX_IS_REALTIME))
		return false;
	futex_read(wait, (wait->address & ~7ULL) - sizeof(before), &before, sizeof(before));
	return before.waiters >= 8 && before.waiters < LARGEST_TID &&
	       (before.waiters & CONDITION_FLAGS) == shared && before.group_size < LARGEST_TID;
}

/* musl has the same exit word for all threads, so its value must name the thread. */
CORE_INLINE bool futex_is_join(const struct futex_wait *wait, struct futex_use *use)
{
	struct known_thread thread =
		futex_find_thread(wait, hash_mix(wait->process, wait->address));

	if (!thread.tid || (thread.inner_tid != wait->value &&
			    (wait->operation & FUTEX_OP_MASK) != FUTEX_OP_WAIT_BITSET))
		return false;
	use->holder_tid = thread.tid;
	return true;
}

/* The word holds the owner. The kernel fills in that of a priority-inheriting futex. */
CORE_INLINE u8 futex_kind_of_owned(const struct futex_wait *wait, struct futex_use *use, bool pi)
{
	struct glibc_mutex mutex = { 0 };

	futex_read(wait, wait->address, &mutex, pi ? sizeof(mutex.word) : sizeof(mutex));
	if (pi || mutex.owner == (mutex.word & FUTEX_OWNER_MASK))
		use->holder_tid = futex_holder(wait, mutex.word & FUTEX_OWNER_MASK);
	return OBJECT_LOCK;
}

CORE_INLINE u8 futex_kind_of_two(const struct futex_wait *wait, struct futex_use *use)
{
	struct glibc_mutex mutex = { 0 };

	futex_read(wait, wait->address, &mutex, sizeof(mutex));
	if (is_held_glibc_mutex(&mutex)) {
		use->holder_tid = futex_holder(wait, mutex.owner);
		return OBJECT_LOCK;
	}
	/* musl's condition waits for 2 on a word in the waiter's own frame. */
	if ((wait->operation & FUTEX_OP_MASK) == FUTEX_OP_WAIT &&
	    wait->address - wait->stack_pointer < OWN_FRAME_BYTES)
		return OBJECT_CONDITION;
	use->may_be_lock = !wait->timed;
	return OBJECT_FUTEX;
}

/* Semaphores wait for 0, and so did conditions before glibc 2.41. */
CORE_INLINE u8 futex_kind_of_bitset(const struct futex_wait *wait, struct futex_use *use)
{
	if (!wait->value && !(wait->address & 4))
		return OBJECT_CONDITION;
	if (!is_glibc_condition(wait))
		return wait->value ? OBJECT_FUTEX : OBJECT_CONDITION;
	use->address &= ~7ULL;
	return OBJECT_CONDITION;
}

CORE_INLINE u8 futex_kind(const struct futex_wait *wait, struct futex_use *use)
{
	u32 operation = wait->operation & FUTEX_OP_MASK;

	if (operation == FUTEX_OP_WAIT_REQUEUE_PI)
		return OBJECT_CONDITION;
	if (operation == FUTEX_OP_LOCK_PI || operation == FUTEX_OP_LOCK_PI2)
		return futex_kind_of_owned(wait, use, true);
	/* All of musl's locks, and glibc's robust mutex. */
	if (operation == FUTEX_OP_WAIT && (wait->value ^ FUTEX_HAS_WAITERS) - 1 < LARGEST_TID)
		return futex_kind_of_owned(wait, use, false);
	if (wait->value == MUTEX_CONTENDED)
		return futex_kind_of_two(wait, use);
	return operation == FUTEX_OP_WAIT_BITSET ? futex_kind_of_bitset(wait, use) : OBJECT_FUTEX;
}

/* A shared futex is known for the same one only where related processes have it at one address. */
CORE_INLINE struct futex_use futex_use_of(const struct futex_wait *wait)
{
	struct futex_use use = { .address = wait->address, .holder_tid = TID_NONE };
	bool shared = !(wait->operation & FUTEX_IS_PRIVATE);
	bool join = shared && wait->value && futex_is_join(wait, &use);
	u8 kind = join ? OBJECT_FUTEX : futex_kind(wait, &use);
	u8 flags = join ? OBJECT_JOIN : shared ? OBJECT_SHARED : 0;

	use.object = object_of(
		kind, flags,
		hash_mix(flags == OBJECT_SHARED ? wait->family : wait->process, use.address));
	return use;
}
