#include "stream/sorter.h"

enum { BATCH = 256, MAX_QUEUES = 2 * MAX_CPUS, NO_QUEUE = MAX_QUEUES };

struct sorter_entry {
	struct event event;
	u64 sequence;
};

/* A queue in time order, as a ring whose size is a power of two. */
struct sorter_queue {
	struct sorter_entry *ring;
	size_t mask;
	size_t head;
	size_t count;
};

/* In the heap: the first event of a queue, or a stray, which came too late for its queue. */
struct sorter_node {
	u64 time_ns;
	u64 sequence;
	struct event *stray;
	u32 queue;
};

struct sorter {
	VEC(struct sorter_queue) queues;
	VEC(struct sorter_node) heap;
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
	vec_each(queue, &sorter->queues)
		free(queue->ring);
	vec_each(node, &sorter->heap)
		free(node->stray);
	vec_free(&sorter->queues);
	vec_free(&sorter->heap);
	free(sorter);
}

static bool precedes(const struct sorter_node *a, const struct sorter_node *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static void heap_push(struct sorter *sorter, struct sorter_node node)
{
	size_t at = sorter->heap.len;

	vec_push(&sorter->heap, node);
	for (; at && precedes(&node, &sorter->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		sorter->heap.at[at] = sorter->heap.at[(at - 1) / 2];
	sorter->heap.at[at] = node;
}

static void heap_replace_top(struct sorter *sorter, struct sorter_node node)
{
	struct sorter_node *heap = sorter->heap.at;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < sorter->heap.len; at = child) {
		child += child + 1 < sorter->heap.len && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &node))
			break;
		heap[at] = heap[child];
	}
	heap[at] = node;
}

static struct sorter_entry *queue_at(const struct sorter_queue *queue, size_t index)
{
	return &queue->ring[(queue->head + index) & queue->mask];
}

static void queue_resize(struct sorter_queue *queue, size_t size)
{
	struct sorter_entry *ring = xreallocarray(NULL, size, sizeof(*ring));

	for (size_t i = 0; i < queue->count; i++)
		ring[i] = *queue_at(queue, i);
	free(queue->ring);
	*queue = (struct sorter_queue){ .ring = ring, .mask = size - 1, .count = queue->count };
}

void sorter_add(struct sorter *sorter, u32 number, const struct event *event)
{
	struct sorter_queue *queue = vec_slot(&sorter->queues, number % MAX_QUEUES);
	struct sorter_node node = { event->time_ns, sorter->sequence++, NULL, number % MAX_QUEUES };

	sorter->waiting++;
	if (queue->count && event->time_ns < queue_at(queue, queue->count - 1)->event.time_ns) {
		node.queue = NO_QUEUE;
		node.stray = NEW(struct event);
		*node.stray = *event;
		heap_push(sorter, node);
		return;
	}
	if (!queue->ring || queue->count > queue->mask)
		queue_resize(queue, queue->ring ? 2 * queue->count : 16);
	*queue_at(queue, queue->count) = (struct sorter_entry){ *event, node.sequence };
	if (!queue->count++)
		heap_push(sorter, node);
}

/* Takes a queue's first event. Returns whether `node` now stands for another. */
static bool take_from_queue(struct sorter_queue *queue, struct sorter_node *node,
			    struct event *event)
{
	*event = queue_at(queue, 0)->event;
	queue->head++;
	if (!--queue->count)
		return false;
	node->time_ns = queue_at(queue, 0)->event.time_ns;
	node->sequence = queue_at(queue, 0)->sequence;
	return true;
}

static void take_oldest(struct sorter *sorter, struct event *event)
{
	struct sorter_node node = sorter->heap.at[0];
	bool replaced = false;

	sorter->waiting--;
	if (node.stray) {
		*event = *node.stray;
		free(node.stray);
	} else {
		replaced = take_from_queue(&sorter->queues.at[node.queue], &node, event);
	}
	heap_replace_top(sorter, replaced ? node : sorter->heap.at[--sorter->heap.len]);
}

/* Queues that each burst in turn would otherwise all keep a ring as large as the limit. */
static void shrink_queues(struct sorter *sorter)
{
	size_t room = 0;

	vec_each(queue, &sorter->queues)
		room += queue->mask;
	if (room / 2 <= sorter->limit)
		return;
	vec_each(queue, &sorter->queues)
		if (queue->mask > 1024 && queue->count < queue->mask / 4)
			queue_resize(queue, 2ULL << hist_log2(queue->count | 16));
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
		shrink_queues(sorter);
	return count ? sink->put(sink, batch, count) : NULL;
}

u64 sorter_late_events(const struct sorter *sorter)
{
	return sorter->late_events;
}
