/*
 * Puts tracepoints in time order. Each CPU's are kept in the order of the file, which shows the
 * ones that are there twice, where the clock stepped back, and where a loss began.
 */
#pragma once

#include "base/vec.h"
#include "import/tracepoint.h"

#define QUEUE_BLOCK 128 /* tracepoints */

struct cpu_queue {
	VEC(struct tracepoint *) blocks;
	size_t head; /* positions, counted from the start of the first block */
	size_t tail;
	struct tracepoint *draft; /* at `tail`; NULL until it has a block */
	u64 last_ns;		  /* of the tracepoint before `tail` */
	u64 complete_ns;	  /* a loss would begin here; 0 before the first event */
	u32 current;		  /* the task that its last switch led to, or TID_NONE */
	bool repeating;		  /* its last tracepoint was a duplicate */
	bool losing;		  /* a loss lasts until the next tracepoint */
	u64 lost;
};

/* The first tracepoint of a CPU, or a stray: one that was out of order on its CPU. */
struct queue_node {
	u64 time_ns;
	u32 sequence;
	u32 cpu_index;
	struct tracepoint *stray;
};

struct queue {
	VEC(struct cpu_queue) cpus; /* first that for CPU_NONE */
	VEC(struct queue_node) heap;
	VEC(struct tracepoint *) free_blocks;
	VEC(void *) slabs;
	size_t limit; /* of waiting tracepoints; beyond it the oldest are taken early */
	size_t waiting;
	const bool *any_order; /* if set, a step back in time says nothing about the clock */
	u64 added;
	u64 first_ns; /* of all events; NEVER before the first */
	u64 last_ns;
	u64 outlier_ns; /* the last time that was refused */
	u64 release_ns; /* tracepoints up to here may be taken */
	u64 taken_ns;

	u64 duplicates;
	u64 clamped; /* moved a little, because the clock stepped back */
	u64 late;    /* moved, because later ones had been taken */
	u64 dropped; /* too late even for that */
};

void queue_init(struct queue *queue, size_t limit, const bool *any_order);
void queue_free(struct queue *queue);

/* Adds the tracepoint that was written to queue_draft. */
void queue_add(struct queue *queue, struct tracepoint *draft);
void queue_add_loss(struct queue *queue, u16 cpu, u64 until_ns, u64 count);
/* Recording stopped after the events so far, and starts again with each CPU's next one. */
void queue_pause(struct queue *queue);
/* The input ends early, so each CPU may lack what follows its last event. */
void queue_cut(struct queue *queue);
/* Lets the tracepoints up to `until_ns` be taken. NEVER ends the input. */
void queue_release(struct queue *queue, u64 until_ns);
/* Moves up to `count` tracepoints to `out`, oldest first, and returns their number. */
size_t queue_take(struct queue *queue, struct tracepoint *out, size_t count);

/* The slow paths of the functions below. */
bool queue_add_far_time_(struct queue *queue, u64 time_ns);
RETURNS_NONNULL struct tracepoint *queue_grow_(struct queue *queue, u32 cpu_index);

/* Widens the window. Refuses a time more than a day outside it, unless the next one agrees. */
static inline bool queue_add_time(struct queue *queue, u64 time_ns)
{
	if (time_ns < queue->first_ns || time_ns > queue->last_ns + NS_PER_S)
		return queue_add_far_time_(queue, time_ns);
	queue->last_ns = max_u64(queue->last_ns, time_ns);
	queue->outlier_ns = 0;
	return true;
}

static inline u32 queue_cpu_index(u32 cpu)
{
	return cpu < MAX_CPUS ? cpu + 1 : 0;
}

/* Room for the next tracepoint of `cpu`. */
static inline struct tracepoint *queue_draft(struct queue *queue, u32 cpu)
{
	u32 index = queue_cpu_index(cpu);

	if (index < queue->cpus.len && queue->cpus.at[index].draft)
		return queue->cpus.at[index].draft;
	return queue_grow_(queue, index);
}

/* Whether the switches so far have put another task than `tid` on `cpu`. */
static inline bool queue_contradicts(const struct queue *queue, u32 cpu, u32 tid)
{
	return cpu < MAX_CPUS && cpu + 1 < queue->cpus.len && tid != TID_NONE &&
	       queue->cpus.at[cpu + 1].current != tid &&
	       queue->cpus.at[cpu + 1].current != TID_NONE;
}
