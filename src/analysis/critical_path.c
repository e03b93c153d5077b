#include "analysis/critical_path.h"

#include <string.h>

#define NOBODY (~0U)
/* Coarse clocks give a chain of wakeups one time. A cycle among them must end. */
enum { MAX_TIES = 8, TAG_IDLE = 0x80 };

/* It starts where the one before it ends. */
struct past_span {
	u64 end_ns;
	u32 waker; /* the index of the thread to follow, or NOBODY */
	u8 tag;
	u8 total; /* a block's place among its thread's block totals, plus 1; otherwise 0 */
};

struct thread_past {
	VEC(struct past_span) spans;
	u64 start_ns;
	u64 reused_ns; /* until then, this index was another thread's */
	u32 parent;
	bool begun;
};

struct paths {
	struct observer observer;
	struct model *model;
	const struct blocks *blocks;
	const struct locks *locks;
	u64 seen;
	VEC(struct thread_past) pasts; /* by thread index */
	size_t count;
	size_t limit;
	u64 horizon_ns;
};

u8 tag_of_activity(u8 state, u8 reason)
{
	if (state_is_runnable(state) && state != STATE_THROTTLED)
		return STATE_RUNNABLE;
	return state_is_blocked(state) && reason ? STATE_COUNT + reason : state;
}

struct activity activity_of_tag(u8 tag)
{
	bool idle = tag & TAG_IDLE;

	tag &= ~TAG_IDLE;
	if (tag < STATE_COUNT)
		return (struct activity){ tag, REASON_UNKNOWN, idle };
	return (struct activity){ STATE_BLOCKED, tag - STATE_COUNT, idle };
}

/* How many spans end no later than `time_ns`. */
static size_t count_until(const struct thread_past *past, u64 time_ns)
{
	const struct past_span *first = past->spans.at;
	size_t passed = 0;

	for (size_t left = past->spans.len; left; left /= 2)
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
		vec_each(past, &paths->pasts)
			kept += past->spans.len - count_until(past, paths->horizon_ns);
	}
	vec_each(past, &paths->pasts) {
		size_t dropped = count_until(past, paths->horizon_ns);
		size_t left = past->spans.len - dropped;
		struct past_span *old = past->spans.at;

		if (!dropped)
			continue;
		past->start_ns = old[dropped - 1].end_ns;
		past->spans.at = left ? memcpy(xcalloc(left, sizeof(*old)), old + dropped,
					       left * sizeof(*old))
				      : NULL;
		past->spans.len = past->spans.cap = left;
		paths->count -= dropped;
		free(old);
	}
}

static void remember(struct paths *paths, const struct thread *thread, u64 start_ns,
		     struct past_span span)
{
	struct thread_past *past = vec_slot(&paths->pasts, thread->index);

	if (!past->begun) {
		const struct thread *parent = thread->born && tid_is_thread(thread->parent_tid)
						      ? model_find(paths->model, thread->parent_tid)
						      : NULL;

		past->begun = true;
		past->start_ns = start_ns;
		past->parent = parent && parent->traced ? parent->index : NOBODY;
	}
	paths->seen++;
	vec_push(&past->spans, span);
	if (++paths->count > paths->limit)
		forget_oldest(paths);
}

/* The worker that completes an I/O slept through it: the device took the time, not that thread. */
static bool is_io(const struct block *block)
{
	return block->state == STATE_IOWAIT || block->reason == REASON_DISK ||
	       block->reason == REASON_FSYNC;
}

static u32 index_to_follow(const struct paths *paths, const struct thread *thread,
			   const struct block *block)
{
	const struct thread *other = NULL;

	if (block->waker.kind == WAKER_THREAD && tid_is_thread(block->waker.tid))
		other = model_find(paths->model, block->waker.tid);
	else if (object_is_lock(block->object))
		other = locks_present_holder(paths->locks, block);
	if (!other || other == thread || !other->traced ||
	    (is_io(block) && !object_is_lock(block->object)))
		return NOBODY;
	return other->index;
}

/* The timeouts that led up to a wakeup were spent waiting for the same thread. */
static void redirect_retries(struct thread_past *past, const struct block *block, u32 waker)
{
	for (size_t i = past->spans.len; i-- && past->spans.at[i].end_ns > block->first_try_ns;)
		if (past->spans.at[i].tag == tag_of_activity(block->state, REASON_FUTEX))
			past->spans.at[i].waker = waker;
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct paths *paths = container_of(observer, struct paths, observer);
	const struct block *block = span->block;
	struct past_span past = { span->end_ns, NOBODY, tag_of_activity(span->state, 0) };

	if (block) {
		bool timed = !block->reason && block->waker.kind == WAKER_TIMER;

		past.waker = index_to_follow(paths, thread, block);
		past.tag =
			tag_of_activity(block->state, timed ? REASON_TIMED_SLEEP : block->reason);
		past.total = blocks_of(paths->blocks, thread)->last_total + 1;
		if (past.waker != NOBODY && block->first_try_ns < block->start_ns)
			redirect_retries(vec_slot(&paths->pasts, thread->index), block, past.waker);
	}
	remember(paths, thread, span->start_ns, past);
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	struct paths *paths = container_of(observer, struct paths, observer);
	struct thread_past *past = vec_slot(&paths->pasts, thread->index);

	paths->count -= past->spans.len;
	vec_free(&past->spans);
	*past = (struct thread_past){ .reused_ns = paths->model->now_ns };
}

struct paths *paths_new(struct model *model, const struct blocks *blocks, const struct locks *locks,
			size_t bytes)
{
	struct paths *paths = NEW(struct paths);

	paths->model = model;
	paths->blocks = blocks;
	paths->locks = locks;
	paths->limit = bytes / sizeof(struct past_span);
	paths->observer = (struct observer){ .span = on_span, .forget = on_forget };
	model_observe(model, &paths->observer);
	return paths;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	vec_each(past, &paths->pasts)
		vec_free(&past->spans);
	vec_free(&paths->pasts);
	free(paths);
}

u64 paths_horizon_ns(const struct paths *paths)
{
	return paths->horizon_ns;
}

u64 paths_span_count(const struct paths *paths)
{
	return paths->seen;
}

/* What is left to account for of one thread's time. */
struct leg {
	const struct thread *thread;
	u64 from_ns;
	u64 to_ns;
	size_t next; /* the span that holds `from_ns` */
	u32 ties;
};

struct path_walk {
	const struct paths *paths;
	struct path *path;
	VEC(struct leg) legs; /* a stack: chains are as long as there are threads */
};

static const struct thread_past *past_of(const struct paths *paths, u32 index)
{
	static const struct thread_past none;

	return index < paths->pasts.len ? &paths->pasts.at[index] : &none;
}

static void begin_leg(struct path_walk *walk, const struct thread *thread, struct window part,
		      u32 ties)
{
	size_t next = count_until(past_of(walk->paths, thread->index), part.from_ns);

	vec_push(&walk->legs, (struct leg){ thread, part.from_ns, part.to_ns, next, ties });
}

/* The span that holds the leg's start. Past its last, a thread is still in its present state. */
static struct past_span span_at(const struct paths *paths, struct leg *leg)
{
	const struct thread_past *past = past_of(paths, leg->thread->index);

	if (past->begun && leg->from_ns < past->start_ns)
		return (struct past_span){ past->start_ns, past->parent, STATE_UNKNOWN };
	while (leg->next < past->spans.len && past->spans.at[leg->next].end_ns <= leg->from_ns)
		leg->next++;
	if (leg->next < past->spans.len)
		return past->spans.at[leg->next];

	struct present present = model_present(leg->thread);

	if (leg->thread->ended)
		return (struct past_span){ leg->to_ns, NOBODY, STATE_UNKNOWN };
	if (leg->from_ns < present.since_ns)
		return (struct past_span){ present.since_ns, NOBODY, STATE_UNKNOWN };
	return (struct past_span){ leg->to_ns, NOBODY,
				   tag_of_activity(present.state, present.reason) };
}

/* Whom to follow from the start of `part`, or NULL. Shortens `part` to one holder of a lock. */
static const struct thread *next_thread(const struct paths *paths, const struct past_span *span,
					const struct block_total *total, struct window *part)
{
	const struct thread *holder = NULL;
	u64 until_ns;

	if (total && object_is_lock(total->shape.object) && !total->several)
		holder = locks_holder_at(paths->locks, total->shape.object, part->from_ns,
					 &until_ns);
	if (holder && until_ns <= span->end_ns) {
		part->to_ns = min_u64(part->to_ns, until_ns);
		return holder->traced ? holder : NULL;
	}
	return span->waker != NOBODY && past_of(paths, span->waker)->reused_ns < span->end_ns
		       ? paths->model->threads.at[span->waker]
		       : NULL;
}

/* A poll that only ever ends by its timeout, away from any client, is how PostgreSQL sleeps. */
static u8 idle_tag(const struct thread_blocks *blocks, const struct block_total *total, u8 tag)
{
	bool sleeps = total->shape.reason == REASON_POLL && total->shape.end == END_TIMER &&
		      blocks->habits.request_object &&
		      total->shape.object != blocks->habits.request_object;
	u8 timed_sleep = tag_of_activity(STATE_SLEEP, REASON_TIMED_SLEEP);

	return sleeps || tag == timed_sleep ? timed_sleep : tag | TAG_IDLE;
}

/* Whether the block counts as a wait for work. For one hop, so does a futex of unknown use. */
static bool stops_at(const struct paths *paths, enum follow follow, const struct thread *thread,
		     const struct block_total *total)
{
	enum block_kind kind =
		follow == FOLLOW_ALL ? BLOCK_LOCK : blocks_kind(paths->blocks, thread, total);

	return kind == BLOCK_IDLE || (kind == BLOCK_UNSURE && follow == FOLLOW_ONE_HOP &&
				      object_kind(total->shape.object) == OBJECT_FUTEX);
}

static void advance(struct path_walk *walk)
{
	const struct paths *paths = walk->paths;
	struct path *path = walk->path;
	struct leg *leg = &walk->legs.at[walk->legs.len - 1];
	struct past_span span = span_at(paths, leg);
	struct window part = { leg->from_ns, min_u64(span.end_ns, leg->to_ns) };
	const struct thread_blocks *blocks =
		span.total ? blocks_of(paths->blocks, leg->thread) : NULL;
	const struct block_total *total = blocks ? &blocks->totals.at[span.total - 1] : NULL;
	bool own = walk->legs.len == 1;
	bool idle = total && !own && stops_at(paths, path->follow, leg->thread, total);
	const struct thread *next = idle || (path->follow == FOLLOW_ONE_HOP && !own)
					    ? NULL
					    : next_thread(paths, &span, total, &part);
	u32 ties = part.to_ns == leg->to_ns ? leg->ties + 1 : 0;

	leg->from_ns = part.to_ns;
	if (next && ties <= MAX_TIES && walk->legs.len <= paths->model->threads.len) {
		begin_leg(walk, next, part, ties);
		return;
	}

	struct owner owner = owner_of_thread(leg->thread);

	owner.tag = idle ? idle_tag(blocks, total, span.tag) : span.tag;
	breakdown_add(own ? &path->own : &path->others, &owner, part.to_ns - part.from_ns, 1);
	if (path->ran && span.tag == STATE_RUNNING)
		path->ran(path->context, leg->thread, part);
}

/* Returns how many steps it took, which is `most` if it did not finish. */
static size_t walk_part(const struct paths *paths, const struct thread *thread, struct window part,
			struct path *path, size_t most)
{
	const struct model *model = paths->model;
	struct path_walk walk = { .paths = paths, .path = path };
	size_t steps = 0;

	part.from_ns = window_clamp(&model->window, max_u64(part.from_ns, thread->begin_ns));
	part.to_ns =
		window_clamp(&model->window,
			     min_u64(part.to_ns, thread->ended ? thread->end_ns : model->now_ns));
	part.from_ns = max_u64(part.from_ns, paths->horizon_ns);
	for (begin_leg(&walk, thread, part, 0); walk.legs.len && steps < most;) {
		const struct leg *leg = &walk.legs.at[walk.legs.len - 1];

		if (leg->from_ns >= leg->to_ns) {
			walk.legs.len--;
			continue;
		}
		advance(&walk);
		steps++;
	}
	vec_free(&walk.legs);
	return steps;
}

bool paths_follow(const struct paths *paths, const struct thread *thread, struct window part,
		  struct path *path)
{
	size_t steps =
		walk_part(paths, thread, part, path, path->steps_left ? *path->steps_left : NEVER);

	return !path->steps_left || (*path->steps_left -= steps);
}

void paths_follow_blocks(const struct paths *paths, const struct thread *thread, u64 mask,
			 size_t steps, struct path *path)
{
	const struct thread_past *past = past_of(paths, thread->index);
	size_t used = 0;

	for (size_t i = 0; i < past->spans.len; i++) {
		const struct past_span *span = &past->spans.at[i];

		if (span->total && (mask >> (span->total - 1) & 1) &&
		    used <= steps * i / past->spans.len)
			used += walk_part(paths, thread,
					  (struct window){ i ? span[-1].end_ns : past->start_ns,
							   span->end_ns },
					  path, steps);
	}
}

u64 paths_running_ns(const struct paths *paths, const struct thread *thread, struct window part)
{
	const struct thread_past *past = past_of(paths, thread->index);
	size_t at = count_until(past, part.from_ns);
	u64 from_ns = max_u64(part.from_ns, past->start_ns), running_ns = 0;

	for (; at < past->spans.len && from_ns < part.to_ns; at++) {
		u64 to_ns = min_u64(past->spans.at[at].end_ns, part.to_ns);

		running_ns += past->spans.at[at].tag == STATE_RUNNING ? to_ns - from_ns : 0;
		from_ns = to_ns;
	}
	return running_ns;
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
