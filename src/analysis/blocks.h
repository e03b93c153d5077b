/* What each thread was blocked on, who ended that, and its bursts of work. Ask for WANT_CAUSES. */
#pragma once

#include "analysis/idle.h"
#include "analysis/locks.h"
#include "analysis/shares.h"

/* A thread has at most this many totals. Further objects are added up by their kind. */
enum { MAX_BLOCK_TOTALS = 64 };

/* A thread's blocks of one shape. Sockets to one process, or from any client, count as one. */
struct block_total {
	struct block_shape shape; /* its object is that of the longest block */
	bool several;		  /* the objects were */
	u8 overruled; /* the kind that a later look showed these blocks to be, plus 1; or 0 */
	u32 peer_pid;
	u64 time_ns;
	u64 count;
	struct window longest;
	u32 stack; /* these two are of the longest block */
	u32 waker_stack;
	struct shares wakers;	   /* those that are known */
	struct breakdown *holders; /* for a lock, adding up to `time_ns`; otherwise NULL */
};

/* The work between two waits for events, in a thread that runs an event loop. */
struct bursts {
	u64 count;
	u64 long_count; /* those that ran for LONG_BURST_NS or more */
	u64 long_ns;
	VEC(struct window) long_ones; /* the first MAX_LONG_BURSTS of those */
};

enum { MAX_LONG_BURSTS = 256 };
#define LONG_BURST_NS (50 * NS_PER_MS)

struct thread_blocks {
	VEC(struct block_total) totals;
	u8 last_total;	/* which its last block went to */
	bool left_open; /* that block never ended */
	u64 retried_ns; /* its last timeouts, which belong to whoever ends the wait */
	struct habits habits;
	struct block *open; /* if `left_open` */
	struct bursts bursts;
	u64 limit_reclaims; /* how often it reclaimed memory at a cgroup's limit, and that limit */
	u64 limit_bytes;
	u64 burst_start_ns;
	u64 ran_before_burst_ns;
};

/*
 * Observes `model`, which must get no events after blocks_free. `locks` outlives it. Without
 * `owners` it keeps no wakers or holders, and its memory stays flat as threads come and go.
 */
struct blocks *blocks_new(struct model *model, const struct locks *locks, bool owners);
void blocks_free(struct blocks *blocks);
/* For the blocks that have ended so far. Valid until the next event. */
const struct thread_blocks *blocks_of(const struct blocks *blocks, const struct thread *thread);
enum block_kind blocks_kind(const struct blocks *blocks, const struct thread *thread,
			    const struct block_total *total);
/* Gives the totals in `mask`, which has a bit for each place, a kind that their shape did not show.
 */
void blocks_overrule(struct blocks *blocks, const struct thread *thread, u64 mask,
		     enum block_kind kind);

/* Adds the wakers of a total, tagged with its reason. */
void blocks_read_wakers(const struct blocks *blocks, const struct block_total *total,
			struct breakdown *into);
/* Who the total's time is put down to: a lock's holders, or else the wakers. The caller frees it.
 */
struct breakdown blocks_owners(const struct blocks *blocks, const struct block_total *total);

/* A thread's blocked time by what it means. The rest of it could not be told. */
struct block_split {
	u64 idle_ns;
	u64 held_ns;
};

struct block_split blocks_split(const struct blocks *blocks, const struct thread *thread);

/* Blocked time by reason alone, which every source can give or estimate. */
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

/* What threads waited for: an object, or a reason that has none. */
struct waited_for {
	u64 object;
	bool several;
	u8 reason;
	u8 kind; /* enum block_kind */
	u64 time_ns;
	u64 count;
	u64 timeouts;
	u64 longest_ns;
	u32 stack; /* these two are of the longest block */
	u32 waker_stack;
	struct breakdown owners; /* untagged; see block_total_owners */
};

typedef VEC(struct waited_for) waited_for_vec;

/* These three add a thread's totals to a list. */
void blocks_add_reasons(const struct blocks *blocks, const struct thread *thread,
			blocked_on_vec *into);
void blocks_add_wakers(const struct blocks *blocks, const struct thread *thread,
		       struct breakdown *into);
void blocks_add_objects(const struct blocks *blocks, const struct thread *thread,
			waited_for_vec *into);
/* Adds `more` to the entry for the same thing, which it returns. */
struct waited_for *waited_for_add(waited_for_vec *list, const struct waited_for *more);
void waited_for_add_total(waited_for_vec *list, const struct blocks *blocks,
			  const struct block_total *total, enum block_kind kind);
/* Largest first, as are the owners. */
void waited_for_sort(waited_for_vec *list);
void waited_for_free(waited_for_vec *list);
