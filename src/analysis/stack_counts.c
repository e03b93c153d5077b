#include "analysis/stack_counts.h"

#include <string.h>

/* Beyond this many, further objects are told apart by their kind alone. */
enum { MAX_SITE_BLOCKS = 1 << 18 };

static struct stack_counts *counts_of(struct observer *observer)
{
	return container_of(observer, struct stack_counts, observer);
}

static struct stack_site *site_at(struct stack_counts *counts, const struct site_key *key)
{
	struct stack_site *site = map_slot_key(&counts->sites, key, sizeof(*key), sizeof(*site));

	site->key = *key;
	return site;
}

static struct site_key key_of(const struct stack_counts *counts, const struct thread *thread,
			      const struct thread_span *span)
{
	const struct thread_stacks *own = &counts->threads.at[thread->index];
	bool is_new = !span->stack && thread->born && thread->begin_ns == span->start_ns;
	struct site_key key = { thread, .stack = own->moved_on ? 0 : span->stack };

	if (is_new)
		key.stack = STACK_OF_NEW_THREAD;
	if (counts->wakers && !own->moved_on) {
		key.waker_kind = own->waker.kind;
		key.waker_stack = own->waker_stack;
		if (own->waker.kind == WAKER_THREAD && tid_is_thread(own->waker.tid))
			key.waker = model_find(counts->model, own->waker.tid);
	}
	return key;
}

static void count_block(struct stack_counts *counts, const struct stack_site *site,
			const struct block *block, u64 ns)
{
	struct block_shape shape = block_shape_of(counts->model, site->key.thread, block);
	u64 key[] = { (size_t)site, shape.object,
		      shape.reason | shape.state << 8 | shape.end << 16 | shape.timed_futex << 24 };
	struct site_blocks *blocks = map_find_key(&counts->blocks, key, sizeof(key));

	if (!blocks && map_count(&counts->blocks) >= MAX_SITE_BLOCKS)
		key[1] = shape.object = object_of(object_kind(shape.object), shape.object >> 48, 0);
	if (!blocks)
		blocks = map_slot_key(&counts->blocks, key, sizeof(key), sizeof(*blocks));
	*blocks = (struct site_blocks){ site, shape, blocks->ns + ns };
}

static void count_wait(struct stack_counts *counts, const struct thread *thread,
		       const struct thread_span *span)
{
	struct thread_stacks *own = &counts->threads.at[thread->index];
	struct site_key key = key_of(counts, thread, span);
	bool goes_on = own->site && own->end_ns == span->start_ns;
	u64 ns = span->end_ns - span->start_ns;

	if (!goes_on && (!own->site || memcmp(&own->site->key, &key, sizeof(key)) != 0))
		own->site = site_at(counts, &key);

	struct stack_time *time = &own->site->time;

	own->length_ns = goes_on ? own->length_ns + ns : ns;
	own->end_ns = span->end_ns;
	time->waits += !goes_on;
	time->longest_ns = max_u64(time->longest_ns, own->length_ns);
	time->state_ns[span->state] += ns;
	if (state_is_runnable(span->state)) {
		time->runnable_ns += ns;
	} else {
		time->blocked_ns += ns;
		time->reason_ns[span->block->reason] += ns;
		count_block(counts, own->site, span->block, ns);
	}
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	struct stack_counts *counts = counts_of(self);
	struct thread_stacks *own = vec_slot(&counts->threads, thread->index);
	u64 ns = span->end_ns - span->start_ns;

	if (span->state == STATE_RUNNING || (span->state == STATE_UNKNOWN && thread->totals.slices))
		own->moved_on = true;
	if (!(counts->states & BIT(span->state)) || !ns)
		return;
	if (span->state == STATE_RUNNING)
		own->running_ns += ns;
	else if (span->state == STATE_UNKNOWN)
		site_at(counts, &(struct site_key){ thread, .stack = STACK_OF_UNKNOWN_TIME })
			->time.state_ns[STATE_UNKNOWN] += ns;
	else
		count_wait(counts, thread, span);
}

static void on_block(struct observer *self, struct thread *thread, const struct block *block)
{
	struct thread_stacks *own = vec_slot(&counts_of(self)->threads, thread->index);

	habits_learn(&own->habits, block);
	own->waker = block->waker;
	own->waker_stack = block->waker_stack;
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	struct thread_stacks *own = vec_slot(&counts_of(self)->threads, thread->index);

	own->moved_on = false;
	own->end_ns = NEVER; /* under a coarse clock, a slice can have no length */
	own->waker.kind = WAKER_UNKNOWN;
	own->waker_stack = 0;
}

static void on_event(struct observer *self, const struct event *event)
{
	struct stack_counts *counts = counts_of(self);
	const struct thread *thread = stack_sampled_thread(counts->model, event);

	if (!thread)
		return;

	struct thread_stacks *own = vec_slot(&counts->threads, thread->index);
	struct sampled_stack *sampled =
		map_slot(&own->sampled, event->profile.stack, sizeof(*sampled));

	sampled->stack = event->profile.stack;
	sampled->count++;
	own->samples++;
}

struct stack_counts *stack_counts_new(struct model *model, u32 states)
{
	struct stack_counts *counts = NEW(struct stack_counts);

	counts->observer =
		(struct observer){ .span = on_span, .block = on_block, .slice = on_slice };
	if (states & BIT(STATE_RUNNING))
		counts->observer.event = on_event;
	counts->model = model;
	counts->states = states;
	model_observe(model, &counts->observer);
	return counts;
}

void stack_counts_by_waker(struct stack_counts *counts)
{
	counts->wakers = true;
}

void stack_counts_free(struct stack_counts *counts)
{
	if (!counts)
		return;
	vec_each(own, &counts->threads)
		map_free(&own->sampled);
	map_free(&counts->sites);
	map_free(&counts->blocks);
	vec_free(&counts->threads);
	free(counts);
}
