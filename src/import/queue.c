#include "import/queue.h"

#define DAY_NS (86400 * NS_PER_S)
#define LATEST_NS (1ULL << 62)

/* The sorter carries a slot's number where an event has its tid. */
static struct error *take_sorted(struct sink *sink, const struct event *events, size_t count)
{
	struct queue *queue = container_of(sink, struct queue, sink);

	vec_reserve(&queue->ready, queue->ready.len + count);
	for (size_t i = 0; i < count; i++) {
		queue->released_ns = events[i].time_ns;
		queue->slots.at[events[i].tid].time_ns = events[i].time_ns;
		queue->ready.at[queue->ready.len++] = events[i].tid;
	}
	return NULL;
}

void queue_init(struct queue *queue, size_t limit)
{
	*queue = (struct queue){ .sink.put = take_sorted,
				 .sorter = sorter_new(limit),
				 .first_ns = NEVER };
}

void queue_free(struct queue *queue)
{
	sorter_free(queue->sorter);
	vec_free(&queue->slots);
	vec_free(&queue->free_slots);
	vec_free(&queue->ready);
	vec_free(&queue->lanes);
}

static bool within_a_day(u64 time_ns, u64 from_ns, u64 to_ns)
{
	return time_ns + DAY_NS >= from_ns && time_ns <= to_ns + DAY_NS;
}

bool queue_add_time(struct queue *queue, u64 time_ns)
{
	u64 suspect_ns = queue->suspect_ns;

	if (time_ns > LATEST_NS)
		return false;
	queue->suspect_ns = 0;
	if (queue->first_ns != NEVER && !within_a_day(time_ns, queue->first_ns, queue->last_ns) &&
	    !(suspect_ns && within_a_day(time_ns, suspect_ns, suspect_ns))) {
		queue->suspect_ns = time_ns;
		return false;
	}
	queue->first_ns = min_u64(queue->first_ns, time_ns);
	queue->last_ns = max_u64(queue->last_ns, time_ns);
	return true;
}

static u32 lane_of(u16 cpu)
{
	return cpu == CPU_NONE ? 0 : cpu + 1U;
}

static void enqueue(struct queue *queue, u32 lane, const struct tracepoint *tp)
{
	struct event ticket = { .time_ns = tp->time_ns, .tid = queue->slots.len };

	if (queue->free_slots.len)
		ticket.tid = queue->free_slots.at[--queue->free_slots.len];
	*vec_slot(&queue->slots, ticket.tid) = *tp;
	sorter_add(queue->sorter, lane, &ticket);
}

static void close_loss(struct queue *queue, u32 index, u64 until_ns)
{
	struct queue_lane *lane = &queue->lanes.at[index];
	struct tracepoint tp = tracepoint_blank(TP_LOST);

	tp.cpu = index ? index - 1 : CPU_NONE;
	tp.lost.from_ns = min_u64(lane->last_ns ? lane->last_ns : queue->first_ns, until_ns);
	tp.lost.until_ns = until_ns;
	tp.lost.count = lane->lost;
	tp.time_ns = max_u64(tp.lost.from_ns, queue->released_ns);
	enqueue(queue, index, &tp);
	*lane = (struct queue_lane){ .last_ns = until_ns };
}

void queue_add(struct queue *queue, const struct tracepoint *tp)
{
	u32 index = lane_of(tp->cpu);
	struct queue_lane *lane = vec_slot(&queue->lanes, index);

	if (tp->time_ns >= queue->first_ns && tp->time_ns <= queue->last_ns) {
		if (lane->losing)
			close_loss(queue, index, tp->time_ns);
		lane->last_ns = max_u64(lane->last_ns, tp->time_ns);
	}
	enqueue(queue, index, tp);
}

void queue_add_loss(struct queue *queue, u16 cpu, u64 until_ns, u64 count)
{
	struct queue_lane *lane = vec_slot(&queue->lanes, lane_of(cpu));

	lane->losing = true;
	lane->lost += count;
	if (until_ns != NEVER)
		close_loss(queue, lane_of(cpu), until_ns);
}

void queue_release(struct queue *queue, u64 until_ns)
{
	for (u32 i = 0; until_ns == NEVER && i < queue->lanes.len; i++) {
		if (queue->lanes.at[i].losing)
			close_loss(queue, i, queue->last_ns);
	}
	error_free(sorter_release(queue->sorter, until_ns, &queue->sink)); /* ours cannot fail */
}

void queue_drop(struct queue *queue, size_t count)
{
	u32_vec *unused = &queue->free_slots;

	if (!count)
		return;
	vec_reserve(unused, unused->len + count);
	memcpy(unused->at + unused->len, queue->ready.at + queue->head, count * sizeof(u32));
	unused->len += count;
	queue->head += count;
	if (queue->head == queue->ready.len)
		queue->head = queue->ready.len = 0;
}
