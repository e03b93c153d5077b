/* Turns a thread's closed intervals into block, wait and span records, and describes open ones. */
#include "model/private.h"

/* A thread that runs for longer between two futex waits did more than try again. */
#define RETRY_RUN_NS (500 * NS_PER_US)

static const struct waker nobody = { .tid = TID_NONE, .irq = IRQ_NONE };

static void deliver_span(struct model *model, struct thread *thread, const struct thread_span *span)
{
	if (span->end_ns <= span->start_ns)
		return;
	if (span->state != STATE_RUNNING)
		private_of(thread)->gap_ns[span->state] += span->end_ns - span->start_ns;
	NOTIFY(model, span, thread, span);
}

u8 records_reason(u8 state, u8 reason)
{
	if (state == STATE_STOPPED && reason != REASON_FROZEN)
		return REASON_STOPPED;
	return state == STATE_IOWAIT && reason == REASON_UNKNOWN ? REASON_DISK : reason;
}

/* A block that nothing has ended. Cut short in a row of timeouts, it is taken to be one more. */
static struct block open_block(const struct thread_private *own, u8 state, struct window part)
{
	struct block block = { .start_ns = part.from_ns,
			       .end_ns = part.to_ns,
			       .first_try_ns = part.from_ns,
			       .object = own->object,
			       .holder_tid = own->holder_tid,
			       .stack = own->stack,
			       .waker = nobody,
			       .state = state,
			       .reason = records_reason(state, own->reason),
			       .open = true };

	if (block.reason != REASON_FUTEX || !own->timeouts_since_ns)
		return block;
	if (own->retries && own->retried_object == own->object)
		block.first_try_ns = own->timeouts_since_ns;
	else
		block.reason = REASON_TIMED_SLEEP;
	return block;
}

/* Gives a futex wait that has ended its final reason; see struct block. */
static void judge_futex(struct thread_private *own, struct block *block)
{
	bool timeout = block->waker.kind == WAKER_TIMER;

	if (!timeout && own->timeouts_since_ns) {
		own->retries = true;
		own->retried_object = block->object;
	}

	bool waits_on = !timeout || object_kind(block->object) == OBJECT_LOCK ||
			(own->retries && own->retried_object == block->object);

	if (block->reason == REASON_FUTEX && own->timeouts_since_ns)
		block->first_try_ns = own->timeouts_since_ns;
	block->reason = waits_on ? REASON_FUTEX : REASON_TIMED_SLEEP;
	if (!timeout)
		own->timeouts_since_ns = 0;
	else if (!own->timeouts_since_ns)
		own->timeouts_since_ns = block->start_ns;
}

static void deliver_block(struct model *model, struct thread *thread, const struct interval *in,
			  bool woken, bool cut)
{
	struct thread_private *own = private_of(thread);
	struct block block =
		open_block(own, in->first, (struct window){ in->start_ns, in->ready_ns });

	block.open = cut || (woken && own->waker.via == VIA_KILL);
	if (woken && !block.open) {
		block.waker = own->waker;
		block.waker_stack = own->waker_stack;
		block.ready = own->ready;
	}
	if (own->reason == REASON_FUTEX && block.waker.kind != WAKER_UNKNOWN)
		judge_futex(own, &block);
	block.timed_futex = block.reason == REASON_TIMED_SLEEP && own->reason == REASON_FUTEX;
	if (block.reason == REASON_TIMED_SLEEP)
		block.object = 0;
	NOTIFY(model, block, thread, &block);
	deliver_span(model, thread,
		     &(struct thread_span){ block.start_ns, block.end_ns, block.state, thread->cpu,
					    block.stack, NULL, &block, cut });
}

/* Divides the wait among the queues that the thread left since it last ran, and its last one. */
static void divide_wait(const struct model *model, const struct thread_private *own,
			struct wait *wait)
{
	__typeof__(model->private->pieces) *pieces = &model->private->pieces;
	u64 from_ns = wait->start_ns + wait->throttled_ns;

	pieces->len = 0;
	vec_each(left, &own->queues_left) {
		if (left->end_ns <= from_ns || from_ns == wait->end_ns)
			continue;
		from_ns = min_u64(left->end_ns, wait->end_ns);
		vec_push(pieces, (struct wait_piece){ from_ns, left->cpu });
	}
	if (from_ns < wait->end_ns)
		vec_push(pieces, (struct wait_piece){ wait->end_ns, wait->cpu });
	wait->pieces = pieces->at;
	wait->piece_count = (u32)pieces->len;
}

static void deliver_wait(struct model *model, struct thread *thread, const struct wait *wait)
{
	struct thread_span span = { wait->start_ns,  wait->start_ns + wait->throttled_ns,
				    STATE_THROTTLED, wait->cpu,
				    wait->stack,     wait };

	NOTIFY(model, wait, thread, wait);
	if (!model_notifies(model, CALLBACK_PLACE(span))) {
		private_of(thread)->gap_ns[STATE_THROTTLED] += wait->throttled_ns;
		private_of(thread)->gap_ns[wait->state] += wait->end_ns - span.end_ns;
		return;
	}
	for (u32 i = 0;; i++) {
		span.cut = wait->open && span.end_ns == wait->end_ns;
		deliver_span(model, thread, &span);
		if (i == wait->piece_count)
			return;
		span.start_ns = span.end_ns;
		span.end_ns = wait->pieces[i].end_ns;
		span.state = wait->state;
		span.cpu = wait->pieces[i].cpu;
	}
}

static bool has_waited(const struct thread_private *own)
{
	const u64 *ns = own->gap_ns;

	return ns[STATE_WAKEUP] | ns[STATE_PREEMPTED] | ns[STATE_THROTTLED] | ns[STATE_RUNNABLE];
}

static bool wants_blocks(const struct model *model)
{
	return model_notifies(model, CALLBACK_PLACE(block)) ||
	       model_notifies(model, CALLBACK_PLACE(span));
}

void records_deliver(struct model *model, struct thread *thread, const struct interval *in, u16 cpu,
		     u32 ending)
{
	struct thread_private *own = private_of(thread);
	bool cut = (ending & ENDING_CUT) || in->end_ns == model->window.to_ns;

	if (in->ready_ns > in->start_ns && state_is_blocked(in->first) && wants_blocks(model)) {
		deliver_block(model, thread, in, ending & ENDING_WOKEN,
			      cut && in->ready_ns == in->end_ns);
	} else if (in->ready_ns > in->start_ns) {
		own->timeouts_since_ns = 0;
		deliver_span(model, thread,
			     &(struct thread_span){ in->start_ns, in->ready_ns, in->first,
						    thread->cpu,
						    .cut = cut && in->ready_ns == in->end_ns });
	}
	if (in->ran_ns > in->ready_ns || ((ending & ENDING_WAITED) && !has_waited(own))) {
		struct wait wait = { .start_ns = in->ready_ns,
				     .end_ns = in->ran_ns,
				     .throttled_ns = in->queued_ns - in->ready_ns,
				     .stack = own->stack,
				     .waker = ending & ENDING_WOKEN ? own->waker : nobody,
				     .cpu = cpu,
				     .state = in->ran_ns > in->queued_ns ||
							      in->ran_ns == in->ready_ns
						      ? in->wait
						      : STATE_THROTTLED,
				     .open = cut && in->ran_ns == in->end_ns };

		divide_wait(model, own, &wait);
		deliver_wait(model, thread, &wait);
	}
	own->queues_left.len = 0;
	if (in->end_ns == in->ran_ns)
		return;
	if (in->end_ns - in->ran_ns > RETRY_RUN_NS)
		own->timeouts_since_ns = 0;
	deliver_span(
		model, thread,
		&(struct thread_span){ in->ran_ns, in->end_ns, STATE_RUNNING, cpu, .cut = cut });
}

struct present model_present(const struct thread *thread)
{
	const struct thread_private *own = const_private_of(thread);
	const struct thread_clock *clock = &own->clock;
	bool off = clock->state == STATE_UNKNOWN || state_is_blocked(clock->state);
	bool woken = off && step_is_woken(clock);

	return (struct present){
		.since_ns = woken ? clock->woken_ns : clock->since_ns,
		.object = own->object,
		.holder_tid = own->holder_tid,
		.stack = own->stack,
		.waker = woken || clock->state == STATE_WAKEUP ? own->waker : nobody,
		.cpu = clock->state == STATE_RUNNING ? thread->cpu : own->queue_cpu,
		.state = woken ? STATE_WAKEUP : clock->state,
		.reason = own->reason,
		.maybe_woken = off && step_has_wakeup(clock),
	};
}

bool model_open_wait(const struct model *model, const struct thread *thread, struct wait *wait)
{
	struct present now = model_present(thread);

	/* It may turn out to hold the CPU, after a switch that went unseen. */
	if (!thread->traced || !state_is_runnable(now.state) ||
	    (now.cpu < model->cpus.len && model->cpus.at[now.cpu].thread == thread))
		return false;
	*wait = (struct wait){ .start_ns = window_clamp(&model->window, now.since_ns),
			       .end_ns = window_clamp(&model->window, model->now_ns),
			       .stack = now.stack,
			       .waker = now.waker,
			       .cpu = now.cpu,
			       .state = now.state,
			       .open = true };
	if (wait->end_ns <= wait->start_ns)
		return false;
	divide_wait(model, const_private_of(thread), wait);
	return true;
}

bool model_open_block(const struct model *model, const struct thread *thread, struct block *block)
{
	const struct thread_private *own = const_private_of(thread);
	struct present now = model_present(thread);

	*block = open_block(own, now.state,
			    (struct window){ window_clamp(&model->window, now.since_ns),
					     window_clamp(&model->window, model->now_ns) });
	return thread->traced && state_is_blocked(now.state) && block->end_ns > block->start_ns;
}
