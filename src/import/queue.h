/* Puts tracepoints in time order, and places each loss where it began. */
#pragma once

#include "import/tracepoint.h"
#include "stream/sorter.h"

#define QUEUE_BLOCK 64
#define NO_VACANCY 0xffffffffU

struct cpu_progress {
	u64 last_ns;
	bool losing; /* a loss lasts until the next tracepoint */
	u64 lost;
};

struct queue {
	struct sink sink;
	struct sorter *sorter;
	VEC(struct tracepoint) slots;
	/* Slots are handed out in blocks, which keeps neighbours in time together in memory. */
	u32 vacancy;	     /* the next slot, or NO_VACANCY */
	byte_vec unfinished; /* by block: the slots that have not been dropped */
	u32_vec free_blocks;
	u32_vec ready; /* slots in time order, from `head` on */
	size_t head;
	VEC(struct cpu_progress) cpus;
	u64 first_ns; /* of all events; NEVER before the first */
	u64 last_ns;
	u64 released_ns;
	u64 suspect_ns;
};

void queue_init(struct queue *queue, size_t limit);
void queue_free(struct queue *queue);

void queue_open_block(struct queue *queue);
bool queue_add_far_time(struct queue *queue, u64 time_ns);
/* Takes the tracepoint that was put in the vacancy. */
void queue_add(struct queue *queue);
void queue_add_loss(struct queue *queue, u16 cpu, u64 until_ns, u64 count);
/* The input ends early: after the last release, each CPU may lack what follows its last event. */
void queue_cut(struct queue *queue);
/* Makes ready the tracepoints up to `until_ns`, and those beyond the limit. NEVER ends the input.
 */
void queue_release(struct queue *queue, u64 until_ns);
/* Drops the first `count` that are ready. */
void queue_drop(struct queue *queue, size_t count);

/* Widens the span. Refuses a time more than a day outside it, unless the next one agrees. */
static inline bool queue_add_time(struct queue *queue, u64 time_ns)
{
	if (time_ns < queue->first_ns || time_ns > queue->last_ns + NS_PER_S)
		return queue_add_far_time(queue, time_ns);
	queue->last_ns = max_u64(queue->last_ns, time_ns);
	queue->suspect_ns = 0;
	return true;
}

/* The same place until queue_add, or a loss. */
static inline struct tracepoint *queue_vacancy(struct queue *queue)
{
	if (queue->vacancy == NO_VACANCY)
		queue_open_block(queue);
	return &queue->slots.at[queue->vacancy];
}

static inline void queue_prefetch(const struct tracepoint *tp)
{
	__builtin_prefetch(tp);
	__builtin_prefetch(tp->other_comm + COMM_SIZE - 1);
}

static inline size_t queue_ready(const struct queue *queue)
{
	return queue->ready.len - queue->head;
}

/* Valid until the next addition. */
static inline struct tracepoint *queue_peek(const struct queue *queue, size_t index)
{
	return &queue->slots.at[queue->ready.at[queue->head + index]];
}
