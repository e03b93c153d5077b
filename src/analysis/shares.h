/*
 * A breakdown in a form that is small and quick to add to, for keeping one per thread while events
 * come: owners are numbers, and the items are a hash table. It is read by making a breakdown of it.
 */
#pragma once

#include "analysis/breakdown.h"

enum { OWNER_ID_NONE, OWNER_ID_UNKNOWN, OWNER_ID_IDLE, OWNER_ID_OTHERS };

/* Numbers the owners of one model. A thread has a number for each priority that it had. */
struct owner_ids {
	const struct model *model;
	VEC(struct numbered_owner {
		struct owner
			owner; /* as it was last seen; a thread's tag stands for its priority */
		u32 groups[3]; /* by name, process and cgroup, once they were needed */
		u32 scratch;   /* for any caller's use between its own steps */
	})
	owners;
	VEC(struct thread_number {
		u32 id;
		u32 version;
	})
	threads;	   /* by thread index */
	struct map by_key; /* u32 */
};

struct owner_ids *owner_ids_new(const struct model *model);
void owner_ids_free(struct owner_ids *ids);
u32 owner_id(struct owner_ids *ids, const struct owner *owner);
/* As owner_of_task and owner_of_waker. */
u32 owner_id_of_task(struct owner_ids *ids, u32 tid, const struct thread *thread);
u32 owner_id_of_waker(struct owner_ids *ids, const struct waker *waker);

/* As owner_group. */
u32 owner_id_of_group(struct owner_ids *ids, u32 id, enum owner_kind kind);

/* Valid until the next owner is numbered. */
static inline const struct owner *owner_by_id(const struct owner_ids *ids, u32 id)
{
	return &ids->owners.at[id].owner;
}

/* A zeroed one is empty. The more threads there are, the sooner it groups small owners by name. */
struct shares {
	struct share *slots;
	u64 total_ns;
	u64 sorted_at_ns; /* the total when the small ones last made room */
	u8 bits;
	u8 used;
};

void shares_add(struct shares *shares, struct owner_ids *ids, u32 id, u64 time_ns, u64 count);
/* Adds them to `into`, with `tag` instead of their own unless that is KEEP_TAGS. */
void shares_read(const struct shares *shares, const struct owner_ids *ids, int tag,
		 struct breakdown *into);
void shares_free(struct shares *shares);

enum { KEEP_TAGS = -1 };
