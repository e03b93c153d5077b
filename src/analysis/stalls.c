#include "analysis/stalls.h"

#include <string.h>

/* Below this, that another CPU was idle says nothing: waking it takes about as long. */
#define IDLE_MATTERS_NS (200 * NS_PER_US)

struct stalls {
	const struct witnesses *witnesses;
	VEC(struct worst) threads; /* by index */
	size_t count;
};

struct witnesses witnesses_new(struct model *model, size_t history_bytes)
{
	struct witnesses witnesses = { .model = model };

	witnesses.blame = blame_new(model);
	witnesses.causes = causes_new(model);
	witnesses.paths = paths_new(model, witnesses.causes, history_bytes);
	return witnesses;
}

void witnesses_free(struct witnesses *witnesses)
{
	blame_free(witnesses->blame);
	causes_free(witnesses->causes);
	paths_free(witnesses->paths);
}

enum affinity affinity_for(const struct attrs *attrs, u16 cpu)
{
	if (!attrs->cpus_allowed)
		return AFFINITY_UNKNOWN;
	if (cpu < 64)
		return attrs->cpu_mask >> cpu & 1 ? AFFINITY_ALLOWS : AFFINITY_EXCLUDES;
	return __builtin_popcountll(attrs->cpu_mask) >= attrs->cpus_allowed ? AFFINITY_EXCLUDES
									    : AFFINITY_UNKNOWN;
}

/* The idlest other CPU, preferring one that the thread could have used. */
static void find_idle_cpu(const struct witnesses *witnesses, const struct wait *wait,
			  struct stall *stall)
{
	u64 queued_ns = wait->end_ns - wait->start_ns - wait->throttled_ns, best = 0;

	if (queued_ns < IDLE_MATTERS_NS || wait->throttled_ns > queued_ns)
		return;
	/* Then the idle CPU may be the very one that it waited for. */
	vec_each(item, &stall->behind)
		if (item->owner.kind == OWNER_IDLE && item->time_ns >= queued_ns / 5)
			return;
	for (size_t cpu = 0; cpu < witnesses->model->cpus.len; cpu++) {
		u64 idle_ns = blame_idle_during(witnesses->blame, (u16)cpu, wait);
		bool excluded = affinity_for(&stall->thread.attrs, (u16)cpu) == AFFINITY_EXCLUDES;
		u64 merit = idle_ns + (excluded ? 0 : queued_ns);

		if (cpu == wait->cpu || idle_ns < queued_ns / 4 || merit <= best)
			continue;
		best = merit;
		stall->idle_cpu = (u16)cpu;
		stall->idle_ns = idle_ns;
	}
}

struct stall stall_of_wait(const struct witnesses *witnesses, const struct thread *thread,
			   const struct wait *wait)
{
	struct stall stall = { .thread = owner_of_thread(thread),
			       .waker = owner_of_waker(witnesses->model, &wait->waker),
			       .start_ns = wait->start_ns,
			       .end_ns = wait->end_ns,
			       .state = wait->state,
			       .open = wait->open,
			       .cpu = wait->cpu,
			       .moved = wait->moved,
			       .idle_cpu = CPU_NONE };

	blame_wait(witnesses->blame, thread, wait, &stall.behind);
	breakdown_sort(&stall.behind);
	find_idle_cpu(witnesses, wait, &stall);
	return stall;
}

struct stall stall_of_block(const struct thread *thread, const struct block *block)
{
	return (struct stall){ .thread = owner_of_thread(thread),
			       .waker = block->waker,
			       .start_ns = block->start_ns,
			       .end_ns = block->end_ns,
			       .state = block->state,
			       .open = block->open,
			       .cpu = CPU_NONE,
			       .idle_cpu = CPU_NONE,
			       .reason = block->reason };
}

size_t stall_follow(const struct witnesses *witnesses, struct stall *stall)
{
	const struct thread *thread = witnesses->model->threads.at[stall->thread.id >> 32];

	path_free(&stall->path);
	return paths_follow(witnesses->paths, thread,
			    (struct window){ stall->start_ns, stall->end_ns }, &stall->path);
}

void stall_free(struct stall *stall)
{
	breakdown_free(&stall->behind);
	path_free(&stall->path);
}

struct worst *stalls_of(struct stalls *stalls, const struct thread *thread)
{
	return vec_slot(&stalls->threads, thread->index);
}

/* The place for a stall of this length, made free; NULL if it is not among the worst. */
static struct stall *make_room(stall_vec *worst, size_t count, u64 length_ns)
{
	size_t place = worst->len;

	while (place && stall_length_ns(&worst->at[place - 1]) < length_ns)
		place--;
	if (place == count)
		return NULL;
	if (worst->len == count)
		stall_free(&worst->at[--worst->len]);
	else
		worst->at = xreallocarray(worst->at, ++worst->cap, sizeof(*worst->at));
	memmove(worst->at + place + 1, worst->at + place,
		(worst->len - place) * sizeof(*worst->at));
	worst->len++;
	return &worst->at[place];
}

static void on_wait(void *context, struct thread *thread, const struct wait *wait)
{
	struct stalls *stalls = context;
	struct stall *stall = make_room(&stalls_of(stalls, thread)->waits, stalls->count,
					wait->end_ns - wait->start_ns);

	if (stall)
		*stall = stall_of_wait(stalls->witnesses, thread, wait);
}

static void on_block(void *context, struct thread *thread, const struct block *block)
{
	struct stalls *stalls = context;
	bool forced = block->state == STATE_IOWAIT || block->state == STATE_UNINTERRUPTIBLE;

	if (!forced && (block->open || block->waker.kind == OWNER_TIMER ||
			block->reason == REASON_TIMED_SLEEP || block->reason == REASON_KERNEL_WORK))
		return;

	struct stall *stall = make_room(&stalls_of(stalls, thread)->blocks, stalls->count,
					block->end_ns - block->start_ns);

	if (stall)
		*stall = stall_of_block(thread, block);
}

struct stalls *stalls_new(const struct witnesses *witnesses, size_t count)
{
	struct stalls *stalls = NEW(struct stalls);

	stalls->witnesses = witnesses;
	stalls->count = count;
	blame_on_wait(witnesses->blame, on_wait, stalls);
	causes_on_block(witnesses->causes, on_block, stalls);
	return stalls;
}

static void stall_vec_free(stall_vec *stalls)
{
	vec_each(stall, stalls)
		stall_free(stall);
	vec_free(stalls);
}

void stalls_free(struct stalls *stalls)
{
	if (!stalls)
		return;
	vec_each(worst, &stalls->threads) {
		stall_vec_free(&worst->waits);
		stall_vec_free(&worst->blocks);
	}
	vec_free(&stalls->threads);
	free(stalls);
}
