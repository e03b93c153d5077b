#include "analysis/causes.h"

/* A thread that runs for longer between two futex waits did more than try again. */
#define RETRY_RUN_NS (500 * NS_PER_US)

/* Futex timeouts in a row, booked as timed sleep until a wakeup shows them to be one wait. */
struct retries {
	u64 start_ns;
	u64 time_ns;
	u64 count;
};

struct sleeper {
	blocked_on_vec reasons;
	struct breakdown wakers;
	struct retries retries;
	bool has_retried;
};

struct causes {
	struct observer observer;
	struct model *model;
	VEC(struct sleeper) sleepers; /* by thread index */
	struct listener {
		block_callback *blocked;
		void *context;
	} listeners[2];
};

static struct blocked_on *reason_slot(blocked_on_vec *reasons, u8 reason)
{
	vec_each(entry, reasons)
		if (entry->reason == reason)
			return entry;
	vec_push(reasons, (struct blocked_on){ .reason = reason });
	return &reasons->at[reasons->len - 1];
}

void blocked_on_add(blocked_on_vec *reasons, const struct blocked_on *more)
{
	if (!more->time_ns)
		return;

	struct blocked_on *entry = reason_slot(reasons, more->reason);

	entry->time_ns += more->time_ns;
	entry->count += more->count;
	entry->timeouts += more->timeouts;
}

static int by_falling_time(const void *left, const void *right)
{
	const struct blocked_on *a = left, *b = right;

	return a->time_ns != b->time_ns ? COMPARE(b->time_ns, a->time_ns)
					: COMPARE(a->reason, b->reason);
}

void blocked_on_sort(blocked_on_vec *reasons)
{
	vec_sort(reasons, by_falling_time);
}

static u8 reason_of(u8 state, u8 reason)
{
	if (state == STATE_STOPPED)
		return REASON_STOPPED;
	return state == STATE_IOWAIT && reason == REASON_UNKNOWN ? REASON_DISK : reason;
}

/* Moves the retries from timed sleep to the futex wait that `block` ends. */
static void rebook_retries(struct sleeper *sleeper, struct block *block)
{
	const struct retries *retries = &sleeper->retries;
	struct blocked_on *slept = reason_slot(&sleeper->reasons, REASON_TIMED_SLEEP);
	struct owner timer = owner_of_kind(OWNER_TIMER, 0);

	slept->time_ns -= retries->time_ns;
	slept->count -= retries->count;
	slept->timeouts -= retries->count;
	if (!slept->time_ns)
		*slept = sleeper->reasons.at[--sleeper->reasons.len];
	blocked_on_add(&sleeper->reasons, &(struct blocked_on){ REASON_FUTEX, retries->time_ns,
								retries->count, retries->count });
	timer.tag = REASON_FUTEX;
	breakdown_add(&sleeper->wakers, &timer, 0, retries->count);
	if (block->waker.kind != OWNER_UNKNOWN)
		breakdown_add(&sleeper->wakers, &block->waker, retries->time_ns, 0);
	block->start_ns = retries->start_ns;
	sleeper->retries = (struct retries){ 0 };
	sleeper->has_retried = true;
}

static void end_retries(struct sleeper *sleeper)
{
	struct owner timer = owner_of_kind(OWNER_TIMER, 0);

	if (!sleeper->retries.count)
		return;
	timer.tag = REASON_TIMED_SLEEP;
	breakdown_add(&sleeper->wakers, &timer, sleeper->retries.time_ns, sleeper->retries.count);
	sleeper->retries = (struct retries){ 0 };
}

static void book(struct sleeper *sleeper, struct block *block)
{
	u64 time_ns = block->end_ns - block->start_ns;
	bool timeout = block->waker.kind == OWNER_TIMER, futex = block->reason == REASON_FUTEX;
	bool retried = futex && sleeper->retries.count;

	/* Cut short in a row of timeouts, it is taken to be like the rows before. */
	if ((futex && timeout) ||
	    (retried && block->waker.kind == OWNER_UNKNOWN && !sleeper->has_retried))
		block->reason = REASON_TIMED_SLEEP;
	block->waker.tag = block->reason;
	blocked_on_add(&sleeper->reasons,
		       &(struct blocked_on){ block->reason, time_ns, 1, timeout });
	if (futex && timeout) {
		if (!sleeper->retries.count++)
			sleeper->retries.start_ns = block->start_ns;
		sleeper->retries.time_ns += time_ns;
		return;
	}
	if (block->waker.kind != OWNER_UNKNOWN)
		breakdown_add(&sleeper->wakers, &block->waker, time_ns, 1);
	if (retried && block->reason == REASON_FUTEX)
		rebook_retries(sleeper, block);
	end_retries(sleeper);
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct causes *causes = container_of(observer, struct causes, observer);
	struct sleeper *sleeper = vec_slot(&causes->sleepers, thread->index);

	if (span->state == STATE_UNKNOWN ||
	    (span->state == STATE_RUNNING && span->end_ns - span->start_ns > RETRY_RUN_NS))
		end_retries(sleeper);
	if (!state_is_blocked(span->state))
		return;

	struct block block = {
		.start_ns = span->start_ns,
		.end_ns = span->end_ns,
		/* A wakeup after the end of the window did not end this part. */
		.waker = span->cut ? owner_of_kind(OWNER_UNKNOWN, 0)
				   : owner_of_waker(causes->model, &span->waker),
		.state = span->state,
		.reason = reason_of(span->state, span->reason),
		.open = span->cut,
	};

	book(sleeper, &block);
	for (size_t i = 0; i < ARRAY_SIZE(causes->listeners) && causes->listeners[i].blocked; i++)
		causes->listeners[i].blocked(causes->listeners[i].context, thread, &block);
}

static void on_slice(struct observer *observer, struct thread *thread, const struct slice *slice)
{
	struct causes *causes = container_of(observer, struct causes, observer);

	if (!state_is_runnable(slice->state) && !(slice->event->flags & EVF_SAME_FUTEX))
		end_retries(vec_slot(&causes->sleepers, thread->index));
}

static void sleeper_free(struct sleeper *sleeper)
{
	vec_free(&sleeper->reasons);
	breakdown_free(&sleeper->wakers);
	*sleeper = (struct sleeper){ 0 };
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	sleeper_free(vec_slot(&container_of(observer, struct causes, observer)->sleepers,
			      thread->index));
}

struct causes *causes_new(struct model *model)
{
	struct causes *causes = NEW(struct causes);

	causes->model = model;
	causes->observer =
		(struct observer){ .span = on_span, .slice = on_slice, .forget = on_forget };
	model_observe(model, &causes->observer);
	return causes;
}

void causes_free(struct causes *causes)
{
	if (!causes)
		return;
	vec_each(sleeper, &causes->sleepers)
		sleeper_free(sleeper);
	vec_free(&causes->sleepers);
	free(causes);
}

static const struct sleeper *sleeper_of(const struct causes *causes, const struct thread *thread)
{
	static const struct sleeper none;

	return thread->index < causes->sleepers.len ? &causes->sleepers.at[thread->index] : &none;
}

const blocked_on_vec *causes_blocked_on(const struct causes *causes, const struct thread *thread)
{
	return &sleeper_of(causes, thread)->reasons;
}

void causes_add_wakers(const struct causes *causes, const struct thread *thread,
		       struct breakdown *into)
{
	struct sleeper so_far = { .wakers = *into, .retries = sleeper_of(causes, thread)->retries };

	end_retries(&so_far);
	*into = so_far.wakers;
	breakdown_merge(into, &sleeper_of(causes, thread)->wakers);
}

void causes_on_block(struct causes *causes, block_callback *blocked, void *context)
{
	causes->listeners[!!causes->listeners[0].blocked] = (struct listener){ blocked, context };
}

bool causes_open_block(const struct causes *causes, const struct thread *thread,
		       struct block *block)
{
	const struct model *model = causes->model;

	*block = (struct block){ .start_ns = window_clamp(&model->window, thread->clock.since_ns),
				 .end_ns = window_clamp(&model->window, model->now_ns),
				 .waker = owner_of_kind(OWNER_UNKNOWN, 0),
				 .state = thread->clock.state,
				 .reason = reason_of(thread->clock.state, thread->reason),
				 .open = true };
	return thread->traced && state_is_blocked(block->state) && !step_is_woken(&thread->clock) &&
	       block->end_ns > block->start_ns;
}
