#include "analysis/critical_path.h"

#include <string.h>

#define NOBODY (~0U)
/* Coarse clocks give a chain of wakeups one time. A cycle among them must end. */
enum { MAX_TIES = 8 };

/* It starts where the one before it ends. */
struct stretch {
	u64 end_ns;
	u32 waker; /* the index of the thread to follow, or NOBODY */
	u8 tag;
};

struct history {
	VEC(struct stretch) stretches;
	u64 start_ns;
	u64 reused_ns; /* until then, this index was another thread's */
	u32 parent;
	bool begun;
};

struct paths {
	struct observer observer;
	struct model *model;
	VEC(struct history) histories; /* by thread index */
	size_t count;
	size_t limit;
	u64 horizon_ns;
};

static u8 tag_of(u8 state, u8 reason)
{
	if (state_is_runnable(state) && state != STATE_THROTTLED)
		return STATE_RUNNABLE;
	return state_is_blocked(state) && reason ? STATE_COUNT + reason : state;
}

struct activity activity_of_tag(u8 tag)
{
	if (tag < STATE_COUNT)
		return (struct activity){ tag, REASON_UNKNOWN };
	return (struct activity){ STATE_BLOCKED, tag - STATE_COUNT };
}

/* How many stretches end no later than `time_ns`. */
static size_t count_until(const struct history *history, u64 time_ns)
{
	const struct stretch *first = history->stretches.at;
	size_t passed = 0;

	for (size_t left = history->stretches.len; left; left /= 2)
		if (first[passed + left / 2].end_ns <= time_ns) {
			passed += left / 2 + 1;
			left--;
		}
	return passed;
}

/* Moves the horizon on by steps, until a quarter of the room is free. */
static void forget_oldest(struct paths *paths)
{
	const struct model *model = paths->model;
	size_t kept = paths->count;

	paths->horizon_ns = max_u64(paths->horizon_ns, model->window.from_ns);
	while (kept > paths->limit / 4 * 3 && paths->horizon_ns < model->now_ns) {
		paths->horizon_ns += (model->now_ns - paths->horizon_ns) / 8 + 1;
		kept = 0;
		vec_each(history, &paths->histories)
			kept += history->stretches.len - count_until(history, paths->horizon_ns);
	}
	vec_each(history, &paths->histories) {
		size_t dropped = count_until(history, paths->horizon_ns);
		size_t left = history->stretches.len - dropped;
		struct stretch *old = history->stretches.at;

		if (!dropped)
			continue;
		history->start_ns = old[dropped - 1].end_ns;
		history->stretches.at = left ? memcpy(xcalloc(left, sizeof(*old)), old + dropped,
						      left * sizeof(*old))
					     : NULL;
		history->stretches.len = history->stretches.cap = left;
		paths->count -= dropped;
		free(old);
	}
}

static void remember(struct paths *paths, const struct thread *thread, u64 start_ns,
		     struct stretch stretch)
{
	struct history *history = vec_slot(&paths->histories, thread->index);

	if (!history->begun) {
		const struct thread *parent = thread->born && tid_is_thread(thread->parent_tid)
						      ? model_find(paths->model, thread->parent_tid)
						      : NULL;

		history->begun = true;
		history->start_ns = start_ns;
		history->parent = parent && parent->traced ? parent->index : NOBODY;
	}
	/* A block that turns out to include earlier retries replaces them. */
	while (history->stretches.len &&
	       history->stretches.at[history->stretches.len - 1].end_ns > start_ns) {
		history->stretches.len--;
		paths->count--;
	}
	vec_push(&history->stretches, stretch);
	if (++paths->count > paths->limit)
		forget_oldest(paths);
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	if (!state_is_blocked(span->state))
		remember(container_of(observer, struct paths, observer), thread, span->start_ns,
			 (struct stretch){ span->end_ns, NOBODY, tag_of(span->state, 0) });
}

/* The worker that completes an I/O slept through it: the device took the time, not that thread. */
static bool is_io(const struct block *block)
{
	return block->state == STATE_IOWAIT || block->reason == REASON_DISK ||
	       block->reason == REASON_FSYNC;
}

static void on_block(void *context, struct thread *thread, const struct block *block)
{
	struct paths *paths = context;
	const struct thread *waker = owner_thread(paths->model, &block->waker);
	bool follow = waker && waker != thread && waker->traced && !is_io(block);
	bool timed = !block->reason && block->waker.kind == OWNER_TIMER;

	remember(paths, thread, block->start_ns,
		 (struct stretch){
			 block->end_ns, follow ? waker->index : NOBODY,
			 tag_of(block->state, timed ? REASON_TIMED_SLEEP : block->reason) });
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	struct paths *paths = container_of(observer, struct paths, observer);
	struct history *history = vec_slot(&paths->histories, thread->index);

	paths->count -= history->stretches.len;
	vec_free(&history->stretches);
	*history = (struct history){ .reused_ns = paths->model->now_ns };
}

struct paths *paths_new(struct model *model, struct causes *causes, size_t bytes)
{
	struct paths *paths = NEW(struct paths);

	paths->model = model;
	paths->limit = bytes / sizeof(struct stretch);
	paths->observer = (struct observer){ .span = on_span, .forget = on_forget };
	model_observe(model, &paths->observer);
	causes_on_block(causes, on_block, paths);
	return paths;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	vec_each(history, &paths->histories)
		vec_free(&history->stretches);
	vec_free(&paths->histories);
	free(paths);
}

u64 paths_horizon_ns(const struct paths *paths)
{
	return paths->horizon_ns;
}

/* What is left to account for of one thread's time. */
struct leg {
	const struct thread *thread;
	u64 from_ns;
	u64 to_ns;
	size_t next; /* the stretch that holds `from_ns` */
	u32 ties;
};

struct walk {
	const struct paths *paths;
	struct path *path;
	VEC(struct leg) legs; /* a stack: chains are as long as there are threads */
};

static const struct history *history_of(const struct paths *paths, u32 index)
{
	static const struct history none;

	return index < paths->histories.len ? &paths->histories.at[index] : &none;
}

static void begin_leg(struct walk *walk, const struct thread *thread, struct window part, u32 ties)
{
	size_t next = count_until(history_of(walk->paths, thread->index), part.from_ns);

	vec_push(&walk->legs, (struct leg){ thread, part.from_ns, part.to_ns, next, ties });
}

/* The top leg's next piece. Past its history, a thread is still in its present state. */
static struct stretch next_stretch(const struct paths *paths, struct leg *leg)
{
	const struct history *history = history_of(paths, leg->thread->index);
	const struct thread_clock *clock = &leg->thread->clock;

	if (history->begun && leg->from_ns < history->start_ns)
		return (struct stretch){ history->start_ns, history->parent, STATE_UNKNOWN };
	if (leg->next < history->stretches.len)
		return history->stretches.at[leg->next++];
	if (leg->thread->ended || leg->from_ns < clock->since_ns)
		return (struct stretch){ leg->to_ns, NOBODY, STATE_UNKNOWN };
	return (struct stretch){ leg->to_ns, NOBODY, tag_of(clock->state, leg->thread->reason) };
}

static void advance(struct walk *walk)
{
	const struct paths *paths = walk->paths;
	struct leg *leg = &walk->legs.at[walk->legs.len - 1];
	struct stretch stretch = next_stretch(paths, leg);
	struct window part = { leg->from_ns, min_u64(stretch.end_ns, leg->to_ns) };
	const struct thread *waker =
		stretch.waker != NOBODY &&
				history_of(paths, stretch.waker)->reused_ns < stretch.end_ns
			? paths->model->threads.at[stretch.waker]
			: NULL;
	u32 ties = part.to_ns == leg->to_ns ? leg->ties + 1 : 0;
	struct owner owner = owner_of_thread(leg->thread);

	leg->from_ns = part.to_ns;
	owner.tag = stretch.tag;
	if (waker && ties <= MAX_TIES)
		begin_leg(walk, waker, part, ties);
	else
		breakdown_add(walk->legs.len == 1 ? &walk->path->own : &walk->path->others, &owner,
			      part.to_ns - part.from_ns, 1);
}

size_t paths_follow(const struct paths *paths, const struct thread *thread, struct window part,
		    struct path *path)
{
	const struct model *model = paths->model;
	struct walk walk = { .paths = paths, .path = path };
	size_t steps = 0;

	part.from_ns = window_clamp(&model->window, max_u64(part.from_ns, thread->begin_ns));
	part.to_ns =
		window_clamp(&model->window,
			     min_u64(part.to_ns, thread->ended ? thread->end_ns : model->now_ns));
	part.from_ns = max_u64(part.from_ns, paths->horizon_ns);
	for (begin_leg(&walk, thread, part, 0); walk.legs.len; steps++) {
		const struct leg *leg = &walk.legs.at[walk.legs.len - 1];

		if (leg->from_ns < leg->to_ns)
			advance(&walk);
		else
			walk.legs.len--;
	}
	vec_free(&walk.legs);
	return steps;
}

struct breakdown path_whole(const struct path *path)
{
	struct breakdown whole = { 0 };

	breakdown_merge(&whole, &path->own);
	breakdown_merge(&whole, &path->others);
	breakdown_sort(&whole);
	return whole;
}

void path_free(struct path *path)
{
	breakdown_free(&path->own);
	breakdown_free(&path->others);
}
