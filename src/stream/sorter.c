#include "stream/sorter.h"

enum { BATCH = 256, MAX_LANES = 2 * MAX_CPUS, NO_LANE = MAX_LANES };

struct entry {
	struct event event;
	u64 sequence;
};

/* A queue in time order, as a ring whose size is a power of two. */
struct lane {
	struct entry *ring;
	size_t mask;
	size_t head;
	size_t count;
};

/* In the heap: the first event of a lane, or a stray, which came too late for its lane. */
struct node {
	u64 time_ns;
	u64 sequence;
	struct event *stray;
	u32 lane;
};

struct sorter {
	VEC(struct lane) lanes;
	VEC(struct node) heap;
	size_t limit;
	size_t waiting;
	u64 sequence;
	u64 released_ns;
	u64 late_events;
};

struct sorter *sorter_new(size_t limit)
{
	struct sorter *sorter = NEW(struct sorter);

	sorter->limit = limit;
	return sorter;
}

void sorter_free(struct sorter *sorter)
{
	if (!sorter)
		return;
	vec_each(lane, &sorter->lanes)
		free(lane->ring);
	vec_each(node, &sorter->heap)
		free(node->stray);
	vec_free(&sorter->lanes);
	vec_free(&sorter->heap);
	free(sorter);
}

static bool precedes(const struct node *a, const struct node *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static void heap_push(struct sorter *sorter, struct node node)
{
	size_t at = sorter->heap.len;

	vec_push(&sorter->heap, node);
	for (; at && precedes(&node, &sorter->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		sorter->heap.at[at] = sorter->heap.at[(at - 1) / 2];
	sorter->heap.at[at] = node;
}

static void heap_replace_top(struct sorter *sorter, struct node node)
{
	struct node *heap = sorter->heap.at;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < sorter->heap.len; at = child) {
		child += child + 1 < sorter->heap.len && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &node))
			break;
		heap[at] = heap[child];
	}
	heap[at] = node;
}

static struct entry *lane_at(const struct lane *lane, size_t index)
{
	return &lane->ring[(lane->head + index) & lane->mask];
}

static void lane_resize(struct lane *lane, size_t size)
{
	struct entry *ring = xreallocarray(NULL, size, sizeof(*ring));

	for (size_t i = 0; i < lane->count; i++)
		ring[i] = *lane_at(lane, i);
	free(lane->ring);
	*lane = (struct lane){ .ring = ring, .mask = size - 1, .count = lane->count };
}

void sorter_add(struct sorter *sorter, u32 number, const struct event *event)
{
	struct lane *lane = vec_slot(&sorter->lanes, number % MAX_LANES);
	struct node node = { event->time_ns, sorter->sequence++, NULL, number % MAX_LANES };

	sorter->waiting++;
	if (lane->count && event->time_ns < lane_at(lane, lane->count - 1)->event.time_ns) {
		node.lane = NO_LANE;
		node.stray = NEW(struct event);
		*node.stray = *event;
		heap_push(sorter, node);
		return;
	}
	if (!lane->ring || lane->count > lane->mask)
		lane_resize(lane, lane->ring ? 2 * lane->count : 16);
	*lane_at(lane, lane->count) = (struct entry){ *event, node.sequence };
	if (!lane->count++)
		heap_push(sorter, node);
}

/* Takes a lane's first event. Returns whether `node` now stands for another. */
static bool take_from_lane(struct lane *lane, struct node *node, struct event *event)
{
	*event = lane_at(lane, 0)->event;
	lane->head++;
	if (!--lane->count)
		return false;
	node->time_ns = lane_at(lane, 0)->event.time_ns;
	node->sequence = lane_at(lane, 0)->sequence;
	return true;
}

static void take_oldest(struct sorter *sorter, struct event *event)
{
	struct node node = sorter->heap.at[0];
	bool replaced = false;

	sorter->waiting--;
	if (node.stray) {
		*event = *node.stray;
		free(node.stray);
	} else {
		replaced = take_from_lane(&sorter->lanes.at[node.lane], &node, event);
	}
	heap_replace_top(sorter, replaced ? node : sorter->heap.at[--sorter->heap.len]);
}

/* Lanes that each burst in turn would otherwise all keep a ring as large as the limit. */
static void shrink_lanes(struct sorter *sorter)
{
	size_t room = 0;

	vec_each(lane, &sorter->lanes)
		room += lane->mask;
	if (room / 2 <= sorter->limit)
		return;
	vec_each(lane, &sorter->lanes)
		if (lane->mask > 1024 && lane->count < lane->mask / 4)
			lane_resize(lane, 2ULL << hist_log2(lane->count | 16));
}

struct error *sorter_release(struct sorter *sorter, u64 until_ns, struct sink *sink)
{
	struct event batch[BATCH];
	size_t count = 0, before = sorter->waiting;

	while (sorter->waiting &&
	       (sorter->heap.at[0].time_ns <= until_ns || sorter->waiting > sorter->limit)) {
		struct event *event = &batch[count++];

		take_oldest(sorter, event);
		if (event->time_ns < sorter->released_ns) {
			event->time_ns = sorter->released_ns;
			sorter->late_events++;
		}
		sorter->released_ns = event->time_ns;
		if (count == BATCH) {
			TRY(sink->put(sink, batch, count));
			count = 0;
		}
	}
	if (before - sorter->waiting > 1024)
		shrink_lanes(sorter);
	return count ? sink->put(sink, batch, count) : NULL;
}

u64 sorter_late_events(const struct sorter *sorter)
{
	return sorter->late_events;
}
