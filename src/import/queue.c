#include "import/queue.h"

#define DAY_NS (86400 * NS_PER_S)
#define LATEST_NS (1ULL << 62)

/* The sorter carries a ticket: `tid` is a slot's number, and the first word the time it came with.
 */
static struct error *take_sorted(struct sink *sink, const struct event *events, size_t count)
{
	struct queue *queue = container_of(sink, struct queue, sink);

	vec_reserve(&queue->ready, queue->ready.len + count);

	u32 *ready = queue->ready.at + queue->ready.len;

	for (size_t i = 0; i < count; i++) {
		if (events[i].time_ns != events[i].words[0])
			queue->slots.at[events[i].tid].time_ns = events[i].time_ns;
		ready[i] = events[i].tid;
	}
	queue->ready.len += count;
	queue->released_ns = events[count - 1].time_ns;
	return NULL;
}

void queue_init(struct queue *queue, size_t limit)
{
	*queue = (struct queue){ .sink.put = take_sorted,
				 .sorter = sorter_new(limit),
				 .vacancy = NO_VACANCY,
				 .first_ns = NEVER };
}

void queue_free(struct queue *queue)
{
	sorter_free(queue->sorter);
	vec_free(&queue->slots);
	vec_free(&queue->unfinished);
	vec_free(&queue->free_blocks);
	vec_free(&queue->ready);
	vec_free(&queue->cpus);
}

static bool within_a_day(u64 time_ns, u64 from_ns, u64 to_ns)
{
	return time_ns + DAY_NS >= from_ns && time_ns <= to_ns + DAY_NS;
}

bool queue_add_far_time(struct queue *queue, u64 time_ns)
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

static u32 index_of_cpu(u16 cpu)
{
	return cpu == CPU_NONE ? 0 : cpu + 1U;
}

void queue_open_block(struct queue *queue)
{
	u32_vec *unused = &queue->free_blocks;
	u32 block = unused->len ? unused->at[--unused->len] : queue->unfinished.len;

	*vec_slot(&queue->unfinished, block) = QUEUE_BLOCK;
	queue->vacancy = block * QUEUE_BLOCK;
	vec_slot(&queue->slots, queue->vacancy + QUEUE_BLOCK - 1);
}

static inline void enqueue(struct queue *queue, u32 index, u32 slot, u64 time_ns)
{
	sorter_add(queue->sorter, index,
		   &(struct event){ .time_ns = time_ns, .tid = slot, .words = { time_ns } });
}

static inline u32 occupy(struct queue *queue)
{
	u32 slot = queue->vacancy;

	queue->vacancy = (slot + 1) % QUEUE_BLOCK ? slot + 1 : NO_VACANCY;
	if (slot % QUEUE_BLOCK < QUEUE_BLOCK - 4)
		queue_prefetch(&queue->slots.at[slot + 4]);
	return slot;
}

__attribute__((noinline)) static void close_loss(struct queue *queue, u32 index, u64 until_ns)
{
	struct cpu_progress *progress = &queue->cpus.at[index];
	struct tracepoint tp = tracepoint_blank(TP_LOST);

	tp.cpu = index ? index - 1 : CPU_NONE;
	tp.lost.from_ns =
		min_u64(progress->last_ns ? progress->last_ns : queue->first_ns, until_ns);
	tp.lost.until_ns = until_ns;
	tp.lost.count = progress->lost;
	tp.time_ns = max_u64(tp.lost.from_ns, queue->released_ns);
	*queue_vacancy(queue) = tp;
	enqueue(queue, index, occupy(queue), tp.time_ns);
	*progress = (struct cpu_progress){ .last_ns = until_ns };
}

void queue_add(struct queue *queue)
{
	u32 slot = occupy(queue), index = index_of_cpu(queue->slots.at[slot].cpu);
	u64 time_ns = queue->slots.at[slot].time_ns;
	struct cpu_progress *progress = vec_slot(&queue->cpus, index);

	if (time_ns >= queue->first_ns && time_ns <= queue->last_ns) {
		if (progress->losing)
			close_loss(queue, index, time_ns);
		progress->last_ns = max_u64(progress->last_ns, time_ns);
	}
	enqueue(queue, index, slot, time_ns);
}

void queue_add_loss(struct queue *queue, u16 cpu, u64 until_ns, u64 count)
{
	struct cpu_progress *progress = vec_slot(&queue->cpus, index_of_cpu(cpu));

	progress->losing = true;
	progress->lost += count;
	if (until_ns != NEVER)
		close_loss(queue, index_of_cpu(cpu), until_ns);
}

void queue_cut(struct queue *queue)
{
	vec_each(progress, &queue->cpus) {
		if (!progress->last_ns || progress->last_ns == queue->last_ns)
			continue;
		progress->last_ns = max_u64(progress->last_ns, queue->released_ns);
		progress->losing = true;
	}
}

void queue_release(struct queue *queue, u64 until_ns)
{
	for (u32 i = 0; until_ns == NEVER && i < queue->cpus.len; i++) {
		if (queue->cpus.at[i].losing)
			close_loss(queue, i, queue->last_ns);
	}
	error_free(sorter_release(queue->sorter, until_ns, &queue->sink)); /* ours cannot fail */
}

void queue_drop(struct queue *queue, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		u32 block = queue->ready.at[queue->head + i] / QUEUE_BLOCK;

		if (!--queue->unfinished.at[block])
			vec_push(&queue->free_blocks, block);
	}
	queue->head += count;
	if (queue->head == queue->ready.len)
		queue->head = queue->ready.len = 0;
}
