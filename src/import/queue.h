/* Puts tracepoints in time order, and places each loss where it began. */
#pragma once

#include "import/tracepoint.h"
#include "stream/sorter.h"

struct queue_lane {
	u64 last_ns;
	bool losing; /* a loss lasts until the next tracepoint */
	u64 lost;
};

struct queue {
	struct sink sink;
	struct sorter *sorter;
	VEC(struct tracepoint) slots;
	u32_vec free_slots;
	u32_vec ready; /* slots in time order, from `head` on */
	size_t head;
	VEC(struct queue_lane) lanes;
	u64 first_ns; /* of all events; NEVER before the first */
	u64 last_ns;
	u64 released_ns;
	u64 suspect_ns;
};

void queue_init(struct queue *queue, size_t limit);
void queue_free(struct queue *queue);

/* Widens the span. Refuses a time more than a day outside it, unless the next one agrees. */
bool queue_add_time(struct queue *queue, u64 time_ns);
void queue_add(struct queue *queue, const struct tracepoint *tp);
void queue_add_loss(struct queue *queue, u16 cpu, u64 until_ns, u64 count);
/* Makes ready the tracepoints up to `until_ns`, and those beyond the limit. NEVER ends the input.
 */
void queue_release(struct queue *queue, u64 until_ns);
/* Drops the first `count` that are ready. */
void queue_drop(struct queue *queue, size_t count);

static inline size_t queue_ready(const struct queue *queue)
{
	return queue->ready.len - queue->head;
}

/* Valid until the next addition. */
static inline struct tracepoint *queue_peek(const struct queue *queue, size_t index)
{
	return &queue->slots.at[queue->ready.at[queue->head + index]];
}
