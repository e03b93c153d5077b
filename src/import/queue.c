#include "import/queue.h"

#include <sys/mman.h>
#include <unistd.h>

#define DAY_NS (86400 * NS_PER_S)
#define LATEST_NS (1ULL << 62)
#define MAX_STEP_BACK_NS NS_PER_MS /* of a clock; more is disorder in the file */
#define MAX_LATE_NS NS_PER_S
#define MAX_TIES 64 /* that are searched for a duplicate */
#define SLAB_BYTES (1U << 20)
#define BLOCK_BYTES (QUEUE_BLOCK * sizeof(struct tracepoint))

void queue_init(struct queue *queue, size_t limit, const bool *any_order)
{
	*queue = (struct queue){ .limit = limit, .any_order = any_order, .first_ns = NEVER };
}

void queue_free(struct queue *queue)
{
	vec_each(cpu, &queue->cpus)
		vec_free(&cpu->blocks);
	vec_each(node, &queue->heap)
		free(node->stray);
	vec_each(slab, &queue->slabs)
		free(*slab);
	vec_free(&queue->cpus);
	vec_free(&queue->heap);
	vec_free(&queue->free_blocks);
	vec_free(&queue->slabs);
}

static bool within_a_day(u64 time_ns, u64 from_ns, u64 to_ns)
{
	return time_ns + DAY_NS >= from_ns && time_ns <= to_ns + DAY_NS;
}

bool queue_add_far_time_(struct queue *queue, u64 time_ns)
{
	u64 outlier_ns = queue->outlier_ns;

	if (time_ns > LATEST_NS)
		return false;
	queue->outlier_ns = 0;
	if (queue->first_ns != NEVER && !within_a_day(time_ns, queue->first_ns, queue->last_ns) &&
	    !(outlier_ns && within_a_day(time_ns, outlier_ns, outlier_ns))) {
		queue->outlier_ns = time_ns;
		return false;
	}
	queue->first_ns = min_u64(queue->first_ns, time_ns);
	queue->last_ns = max_u64(queue->last_ns, time_ns);
	return true;
}

/* perf's large buffers make many tracepoints wait, and one call is cheaper than a fault a page. */
static void add_slab(struct queue *queue)
{
	u8 *slab = xreallocarray(NULL, 1, SLAB_BYTES);
	size_t skipped = -(size_t)slab % getpagesize();

	if (queue->slabs.len)
		madvise(slab + skipped, SLAB_BYTES - skipped, MADV_POPULATE_WRITE);
	vec_push(&queue->slabs, slab);
	for (size_t i = SLAB_BYTES / BLOCK_BYTES; i--;)
		vec_push(&queue->free_blocks, (struct tracepoint *)(slab + i * BLOCK_BYTES));
}

static struct cpu_queue *cpu_at(struct queue *queue, u32 index)
{
	while (queue->cpus.len <= index)
		vec_push(&queue->cpus, (struct cpu_queue){ .current = TID_NONE });
	return &queue->cpus.at[index];
}

struct tracepoint *queue_grow_(struct queue *queue, u32 cpu_index)
{
	struct cpu_queue *cpu = cpu_at(queue, cpu_index);

	if (!queue->free_blocks.len)
		add_slab(queue);
	cpu->draft = queue->free_blocks.at[--queue->free_blocks.len];
	vec_push(&cpu->blocks, cpu->draft);
	return cpu->draft;
}

static inline struct tracepoint *tracepoint_at(const struct cpu_queue *cpu, size_t position)
{
	return &cpu->blocks.at[position / QUEUE_BLOCK][position % QUEUE_BLOCK];
}

static inline bool precedes(const struct queue_node *a, const struct queue_node *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns
					: (s32)(a->sequence - b->sequence) < 0;
}

static void heap_push(struct queue *queue, struct queue_node node)
{
	size_t at = queue->heap.len;

	vec_push(&queue->heap, node);
	for (; at && precedes(&node, &queue->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		queue->heap.at[at] = queue->heap.at[(at - 1) / 2];
	queue->heap.at[at] = node;
}

static inline void heap_replace_top(struct queue *queue, struct queue_node node)
{
	struct queue_node *heap = queue->heap.at;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < queue->heap.len; at = child) {
		child += child + 1 < queue->heap.len && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &node))
			break;
		heap[at] = heap[child];
	}
	heap[at] = node;
}

static void add_stray(struct queue *queue, const struct tracepoint *tp)
{
	struct tracepoint *stray = NEW(struct tracepoint);

	*stray = *tp;
	queue->waiting++;
	heap_push(queue, (struct queue_node){ tp->time_ns, queue->added++, 0, stray });
}

CORE_INLINE void append(struct queue *queue, struct cpu_queue *cpu, struct tracepoint *tp)
{
	tp->sequence = queue->added++;
	queue->waiting++;
	if (cpu->head == cpu->tail)
		heap_push(queue,
			  (struct queue_node){ tp->time_ns, tp->sequence, cpu - queue->cpus.at });
	cpu->draft = ++cpu->tail % QUEUE_BLOCK ? tp + 1 : NULL;
	cpu->last_ns = tp->time_ns;
	cpu->repeating = false;
	if (tp->kind == TP_SWITCH || tp->kind == TP_SWITCH_IN || tp->kind == TP_PERF_OUT)
		cpu->current = tp->other_tid;
}

static void close_loss(struct queue *queue, struct cpu_queue *cpu, u64 until_ns)
{
	struct tracepoint tp = tracepoint_blank(TP_LOST);

	tp.cpu = cpu > queue->cpus.at ? cpu - queue->cpus.at - 1 : CPU_NONE;
	tp.lost.from_ns = min_u64(cpu->complete_ns, until_ns);
	tp.lost.until_ns = until_ns;
	tp.lost.count = cpu->lost;
	tp.time_ns = max_u64(tp.lost.from_ns, queue->taken_ns);
	add_stray(queue, &tp);
	cpu->complete_ns = until_ns;
	cpu->current = TID_NONE;
	cpu->losing = false;
	cpu->lost = 0;
}

static bool are_alike(const struct tracepoint *a, const struct tracepoint *b)
{
	return a->kind == b->kind && a->current == b->current &&
	       !memcmp(a->numbers, b->numbers, sizeof(a->numbers));
}

/* An event that was enabled twice has two records, and each reads the clock for itself. */
static bool repeats_previous(const struct cpu_queue *cpu, const struct tracepoint *tp)
{
	bool record = tp->kind == TP_PERF_IN || tp->kind == TP_PERF_OUT;

	return tp->time_ns - cpu->last_ns <= (record ? 100 * NS_PER_US : 1500) &&
	       cpu->head < cpu->tail && (record || tp->kind <= TP_MIGRATE) &&
	       are_alike(tp, tracepoint_at(cpu, cpu->tail - 1));
}

/* Whether the same tracepoint, with the same time, is waiting already. */
static bool is_waiting(const struct cpu_queue *cpu, const struct tracepoint *tp)
{
	size_t low = cpu->head, high = cpu->tail;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (tracepoint_at(cpu, middle)->time_ns < tp->time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (high = min_u64(cpu->tail, low + MAX_TIES); low < high; low++) {
		const struct tracepoint *other = tracepoint_at(cpu, low);

		if (other->time_ns == tp->time_ns && are_alike(tp, other))
			return true;
	}
	return false;
}

/* Takes a tracepoint that is not later than the last one of its CPU. False if it is used up. */
static bool place_early(struct queue *queue, struct cpu_queue *cpu, struct tracepoint *tp)
{
	u32 running = tp->kind == TP_SWITCH ? tp->tid : tp->current;
	bool follows = !queue_contradicts(queue, tp->cpu, running);

	/* Markers and interrupts can rightly repeat within the resolution of the clock. */
	if ((tp->time_ns < cpu->last_ns || cpu->repeating ||
	     (!follows && tp->kind <= TP_MIGRATE)) &&
	    is_waiting(cpu, tp)) {
		queue->duplicates++;
		cpu->repeating = true;
		return false;
	}
	if (tp->time_ns == cpu->last_ns)
		return true;
	if (follows && !*queue->any_order && cpu->current != TID_NONE && tp->cpu != CPU_NONE &&
	    cpu->last_ns - tp->time_ns <= MAX_STEP_BACK_NS) {
		tp->time_ns = cpu->last_ns;
		queue->clamped++;
		return true;
	}
	if (tp->time_ns <= queue->taken_ns && cpu->last_ns - tp->time_ns > MAX_STEP_BACK_NS)
		queue->dropped++;
	else
		add_stray(queue, tp);
	return false;
}

void queue_add(struct queue *queue, struct tracepoint *draft)
{
	struct cpu_queue *cpu = &queue->cpus.at[queue_cpu_index(draft->cpu)];

	if (tracepoint_is_timeless(draft->kind)) {
		if (draft->time_ns < cpu->last_ns || draft->time_ns > queue->last_ns)
			add_stray(queue, draft);
		else
			append(queue, cpu, draft);
		return;
	}
	if (repeats_previous(cpu, draft)) {
		queue->duplicates++;
		return;
	}
	if (cpu->losing)
		close_loss(queue, cpu, draft->time_ns);
	if (draft->time_ns <= cpu->last_ns && !place_early(queue, cpu, draft))
		return;
	cpu->complete_ns = max_u64(cpu->complete_ns, draft->time_ns);
	append(queue, cpu, draft);
}

void queue_add_loss(struct queue *queue, u16 number, u64 until_ns, u64 count)
{
	struct cpu_queue *cpu = cpu_at(queue, queue_cpu_index(number));

	cpu->losing = true;
	cpu->lost += count;
	if (until_ns != NEVER)
		close_loss(queue, cpu, until_ns);
}

void queue_pause(struct queue *queue)
{
	vec_each(cpu, &queue->cpus)
		cpu->losing |= cpu->complete_ns != 0;
}

void queue_cut(struct queue *queue)
{
	vec_each(cpu, &queue->cpus) {
		if (!cpu->complete_ns || cpu->complete_ns == queue->last_ns)
			continue;
		cpu->complete_ns = max_u64(cpu->complete_ns, queue->taken_ns);
		cpu->losing = true;
	}
}

void queue_release(struct queue *queue, u64 until_ns)
{
	queue->release_ns = until_ns;
	vec_each(cpu, &queue->cpus) {
		if (until_ns == NEVER && cpu->losing)
			close_loss(queue, cpu, queue->last_ns);
	}
}

/* The head has just left a block. */
static void retire_block(struct queue *queue, struct cpu_queue *cpu)
{
	size_t retired = cpu->head / QUEUE_BLOCK;

	vec_push(&queue->free_blocks, cpu->blocks.at[retired - 1]);
	if (retired * 2 < cpu->blocks.len)
		return;
	cpu->blocks.len -= retired;
	memmove(cpu->blocks.at, cpu->blocks.at + retired, cpu->blocks.len * sizeof(void *));
	cpu->tail -= cpu->head;
	cpu->head = 0;
}

static void take_stray(struct queue *queue, struct tracepoint *out)
{
	*out = *queue->heap.at->stray;
	free(queue->heap.at->stray);
	heap_replace_top(queue, queue->heap.at[--queue->heap.len]);
	queue->waiting--;
}

/* The time from which another CPU may come first, or the release ends. */
static u64 end_of_turn(const struct queue *queue)
{
	u64 end_ns = queue->release_ns;

	for (size_t child = 1; child <= 2 && child < queue->heap.len; child++)
		end_ns = min_u64(end_ns, queue->heap.at[child].time_ns);
	return end_ns;
}

/* Takes the oldest tracepoint, and up to `count` in all while its CPU has the oldest. */
static size_t take_run(struct queue *queue, struct tracepoint *out, size_t count)
{
	u32 index = queue->heap.at->cpu_index;
	struct cpu_queue *cpu = &queue->cpus.at[index];
	const struct tracepoint *tp = tracepoint_at(cpu, cpu->head);
	size_t most = min_u64(min_u64(count, cpu->tail - cpu->head),
			      QUEUE_BLOCK - cpu->head % QUEUE_BLOCK);
	u64 end_ns = end_of_turn(queue);
	size_t taken = 0;

	do {
		__builtin_prefetch((const char *)&tp[taken] + 1024);
		__builtin_prefetch((const char *)&tp[taken] + 1088);
		out[taken] = tp[taken];
	} while (++taken < most && tp[taken].time_ns < end_ns);
	queue->waiting -= taken;
	if ((cpu->head += taken) % QUEUE_BLOCK == 0)
		retire_block(queue, cpu);
	if (cpu->head == cpu->tail) {
		heap_replace_top(queue, queue->heap.at[--queue->heap.len]);
	} else {
		tp = tracepoint_at(cpu, cpu->head);
		heap_replace_top(queue, (struct queue_node){ tp->time_ns, tp->sequence, index });
	}
	return taken;
}

/* Takes one that is older than others taken before it. Returns 0 if it is dropped, and else 1. */
static size_t take_late(struct queue *queue, struct tracepoint *tp)
{
	if (queue->heap.at->stray)
		take_stray(queue, tp);
	else
		take_run(queue, tp, 1);

	bool timed = !tracepoint_is_timeless(tp->kind) && tp->kind != TP_LOST;

	if (timed && queue->taken_ns - tp->time_ns > MAX_LATE_NS) {
		queue->dropped++;
		return 0;
	}
	queue->late += timed;
	tp->time_ns = queue->taken_ns;
	return 1;
}

size_t queue_take(struct queue *queue, struct tracepoint *out, size_t count)
{
	struct tracepoint *tp = out;

	while (tp < out + count && queue->waiting &&
	       (queue->heap.at[0].time_ns <= queue->release_ns || queue->waiting > queue->limit)) {
		if (queue->heap.at->time_ns < queue->taken_ns) {
			tp += take_late(queue, tp);
			continue;
		}
		if (queue->heap.at->stray)
			take_stray(queue, tp++);
		else
			tp += take_run(queue, tp, out + count - tp);
		queue->taken_ns = tp[-1].time_ns;
	}
	return tp - out;
}
