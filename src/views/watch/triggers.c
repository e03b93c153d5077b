#include "views/watch/triggers.h"

/* A stall that ends sooner is told just once, with its true length. */
#define PATIENCE_NS (200 * NS_PER_MS)
#define MINUTE_NS (60 * NS_PER_S)

enum { TOLD_AT_ONCE = 10, PATH_STEPS = 50000 };
enum stall_sort { STALL_WAIT, STALL_BLOCK, STALL_BURST, STALL_SPAN, STALL_SORTS };
enum admission { IGNORE, TELL, HOLD };

struct watched_thread {
	/* Its last stall of each sort that was found while it was open. */
	struct sighting {
		u64 end_ns; /* the stall had lasted until then */
		bool told;
	} sightings[STALL_SORTS];
	u64 burst_start_ns; /* 0 outside a burst, and before its first idle wait */
	u64 explained_ns;   /* the part of the burst that other stalls account for */
	struct rests rests;
};

struct triggers {
	struct observer observer;
	struct span_subscriber subscriber;
	struct span_collector *spans; /* or NULL */
	struct evidence *evidence;
	struct trigger_rules rules;
	VEC(struct watched_thread) threads; /* by thread index */
	u64 paid_until_ns;		    /* each report moves this on by its share of a minute */
	struct trigger_counts total;
	/* Since triggers_take_untold: */
	struct trigger_counts untold;
	u64 longest_told_ns;
	struct stall *held; /* the longest that was not told, if none that was told is as long */
};

static struct triggers *triggers_of(struct observer *observer)
{
	return container_of(observer, struct triggers, observer);
}

static void count(struct trigger_counts *counts, u64 length_ns, bool is_new)
{
	counts->stalls += is_new;
	counts->longest_ns = max_u64(counts->longest_ns, length_ns);
}

static bool rate_allows(struct triggers *triggers)
{
	u64 now_ns = triggers->evidence->model->now_ns, per_minute = triggers->rules.per_minute;
	u64 cost_ns = per_minute ? MINUTE_NS / per_minute : 0;
	u64 paid_until_ns = max_u64(triggers->paid_until_ns, now_ns) + cost_ns;

	if (paid_until_ns > now_ns + min_u64(per_minute, TOLD_AT_ONCE) * cost_ns)
		return false;
	triggers->paid_until_ns = paid_until_ns;
	return true;
}

static u64 limit_for(const struct triggers *triggers, enum stall_sort sort)
{
	return sort == STALL_BURST ? triggers->rules.burst_ns : triggers->rules.over_ns;
}

/* Counts a stall that is over its limit. One twice as long as any that was told is never held. */
static enum admission admit(struct triggers *triggers, const struct thread *thread,
			    struct window stall, enum stall_sort sort, bool open)
{
	u64 length_ns = stall.to_ns - stall.from_ns;

	if (!thread->selected || length_ns <= limit_for(triggers, sort))
		return IGNORE;

	struct watched_thread *watched = vec_slot(&triggers->threads, thread->index);
	struct sighting *sighting = &watched->sightings[sort];
	bool known = sighting->end_ns > stall.from_ns;
	bool stands_out = triggers->longest_told_ns && length_ns / 2 > triggers->longest_told_ns;
	bool tell =
		known && sighting->told ? !open : stands_out || (!known && rate_allows(triggers));
	u64 held_ns = triggers->held ? stall_length_ns(triggers->held) : 0;

	count(&triggers->total, length_ns, !known);
	watched->explained_ns += open ? 0 : length_ns;
	*sighting = (struct sighting){ open ? stall.to_ns : 0, tell || (known && sighting->told) };
	if (tell) {
		triggers->longest_told_ns = max_u64(triggers->longest_told_ns, length_ns);
		return TELL;
	}
	if (sighting->told)
		return IGNORE;
	if (length_ns > max_u64(triggers->longest_told_ns, held_ns))
		return HOLD;
	count(&triggers->untold, length_ns, !known);
	return IGNORE;
}

static void drop_held(struct triggers *triggers)
{
	if (triggers->held)
		count(&triggers->untold, stall_length_ns(triggers->held), true);
	stall_free(triggers->evidence, TAKE(triggers->held));
}

/* Takes over `stall`. */
static void deliver(struct triggers *triggers, struct stall *stall, enum admission admission)
{
	size_t steps = PATH_STEPS;

	if (!state_is_runnable(stall->state) && (!stall->open || stall->state == STATE_RUNNING))
		stall_follow(triggers->evidence, stall, &steps);
	if (admission == HOLD) {
		drop_held(triggers);
		triggers->held = stall;
		return;
	}
	breakdown_sort(&stall->behind);
	triggers->rules.tell(triggers->rules.context, stall, false);
	stall_free(triggers->evidence, stall);
}

static void on_wait(struct observer *observer, struct thread *thread, const struct wait *wait)
{
	struct triggers *triggers = triggers_of(observer);
	enum admission admission =
		admit(triggers, thread, (struct window){ wait->start_ns, wait->end_ns }, STALL_WAIT,
		      wait->open);

	if (admission)
		deliver(triggers,
			stall_of_wait(triggers->evidence, thread, wait, admission == HOLD),
			admission);
}

static void tell_burst(struct triggers *triggers, const struct thread *thread, u64 end_ns,
		       bool open)
{
	struct watched_thread *watched = vec_slot(&triggers->threads, thread->index);
	struct window burst = { watched->burst_start_ns, end_ns };

	if (!open)
		watched->burst_start_ns = 0;
	if (!burst.from_ns ||
	    sub_or_zero(end_ns, burst.from_ns + watched->explained_ns) <= triggers->rules.burst_ns)
		return;

	enum admission admission = admit(triggers, thread, burst, STALL_BURST, open);

	if (admission)
		deliver(triggers, stall_of_burst(thread, burst, open), admission);
}

static void on_app_span(struct span_subscriber *subscriber, struct app_span *span)
{
	struct triggers *triggers = container_of(subscriber, struct triggers, subscriber);
	struct window time = { span->start_ns, span->end_ns };
	enum admission admission =
		span->whole ? admit(triggers, span->thread, time, STALL_SPAN, false) : IGNORE;

	if (!admission)
		return;

	struct stall *stall = stall_of_burst(span->thread, time, false);

	stall->span = span->name->text;
	deliver(triggers, stall, admission);
}

static enum block_kind kind_of(const struct triggers *triggers, const struct thread *thread,
			       const struct block *block)
{
	const struct evidence *evidence = triggers->evidence;
	struct block_shape shape = block_shape_of(evidence->model, thread, block);

	return block_kind_of(evidence->model, thread, &blocks_of(evidence->blocks, thread)->habits,
			     &shape);
}

static bool ends_burst(const struct triggers *triggers, struct rests *rests,
		       const struct thread *thread, const struct block *block)
{
	return block_ends_burst(rests, &blocks_of(triggers->evidence->blocks, thread)->habits,
				block, kind_of(triggers, thread, block));
}

static bool is_watched(const struct triggers *triggers, const struct thread *thread,
		       const struct block *block)
{
	u32 kinds = triggers->rules.kinds;

	if (!(kinds & ~WATCH_CPU) ||
	    (block->reason == REASON_FUTEX && block->waker.kind == WAKER_TIMER))
		return false;
	if ((kinds & WATCH_UNINTERRUPTIBLE) && block->reason != REASON_IO_URING &&
	    (block->state == STATE_IOWAIT || block->state == STATE_UNINTERRUPTIBLE))
		return true;
	if (block->reason == REASON_CHILD || object_has(block->object, OBJECT_JOIN))
		return kinds & BIT(BLOCK_IDLE);
	return kinds & BIT(kind_of(triggers, thread, block));
}

static void tell_block(struct triggers *triggers, const struct thread *thread,
		       const struct block *block)
{
	struct window part = { block->first_try_ns, block->end_ns };

	if (part.to_ns - part.from_ns <= triggers->rules.over_ns ||
	    !is_watched(triggers, thread, block))
		return;

	enum admission admission = admit(triggers, thread, part, STALL_BLOCK, block->open);

	if (admission)
		deliver(triggers, stall_of_block(triggers->evidence, thread, block), admission);
}

/* A block's span comes when the critical path knows of it. */
static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct triggers *triggers = triggers_of(observer);
	bool bursts = triggers->rules.burst_ns;

	if (span->block)
		tell_block(triggers, thread, span->block);
	if (!bursts)
		return;

	struct watched_thread *watched = vec_slot(&triggers->threads, thread->index);

	if (span->state == STATE_UNKNOWN) {
		watched->burst_start_ns = 0;
	} else if (span->block && ends_burst(triggers, &watched->rests, thread, span->block)) {
		tell_burst(triggers, thread, span->start_ns, false);
		watched->burst_start_ns = span->end_ns;
		watched->explained_ns = 0;
	} else if (span->cut) {
		tell_burst(triggers, thread, span->end_ns, true);
	}
}

static void on_ended(struct observer *observer, struct thread *thread)
{
	if (triggers_of(observer)->rules.burst_ns)
		tell_burst(triggers_of(observer), thread, thread->end_ns, false);
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	*vec_slot(&triggers_of(observer)->threads, thread->index) = (struct watched_thread){ 0 };
}

static bool is_overdue(struct triggers *triggers, const struct thread *thread, struct window stall,
		       enum stall_sort sort)
{
	return sub_or_zero(stall.to_ns, stall.from_ns) >
		       max_u64(limit_for(triggers, sort), PATIENCE_NS) &&
	       vec_slot(&triggers->threads, thread->index)->sightings[sort].end_ns <= stall.from_ns;
}

/* A burst has ended once its thread has waited for a while for something that may be work. */
static void scan_burst(struct triggers *triggers, const struct thread *thread, u64 by_ns,
		       const struct block *block)
{
	u64 start_ns = vec_slot(&triggers->threads, thread->index)->burst_start_ns;
	/* A copy, because an open block is counted only when it ends. */
	struct rests rests = triggers->threads.at[thread->index].rests;

	if (block && ends_burst(triggers, &rests, thread, block)) {
		if (block->end_ns - block->start_ns > PATIENCE_NS)
			tell_burst(triggers, thread, block->start_ns, false);
	} else if (model_present(thread).state == STATE_RUNNING &&
		   is_overdue(triggers, thread, (struct window){ start_ns, by_ns }, STALL_BURST)) {
		tell_burst(triggers, thread, by_ns, true);
	}
}

static bool scan_thread(struct triggers *triggers, struct thread *thread, u64 by_ns, bool tell)
{
	const struct model *model = triggers->evidence->model;
	struct block block;
	struct wait wait;
	bool blocked = ((triggers->rules.kinds & ~WATCH_CPU) || triggers->rules.burst_ns) &&
		       model_open_block(model, thread, &block);

	if (triggers->rules.burst_ns)
		scan_burst(triggers, thread, by_ns, blocked ? &block : NULL);
	if (blocked) {
		blocked = is_overdue(triggers, thread, (struct window){ block.first_try_ns, by_ns },
				     STALL_BLOCK) &&
			  is_watched(triggers, thread, &block);
		if (blocked && tell)
			tell_block(triggers, thread, &block);
		return blocked;
	}
	if (!(triggers->rules.kinds & WATCH_CPU) ||
	    !is_overdue(triggers, thread, (struct window){ model_present(thread).since_ns, by_ns },
			STALL_WAIT) ||
	    !model_open_wait(model, thread, &wait))
		return false;
	if (tell)
		on_wait(&triggers->observer, thread, &wait);
	return true;
}

static bool scan(struct triggers *triggers, u64 by_ns, bool tell)
{
	const struct model *model = triggers->evidence->model;

	by_ns = window_clamp(&model->window, min_u64(by_ns, model->now_ns));
	model_each_thread(thread, model)
		if (thread->selected && !thread->ended &&
		    scan_thread(triggers, thread, by_ns, tell) && !tell)
			return true;
	return false;
}

bool triggers_overdue(struct triggers *triggers)
{
	return scan(triggers, NEVER, false);
}

void triggers_tell_overdue(struct triggers *triggers, u64 by_ns)
{
	scan(triggers, by_ns, true);
}

struct triggers *triggers_new(struct evidence *evidence, const struct trigger_rules *rules)
{
	struct triggers *triggers = NEW(struct triggers);

	triggers->observer = (struct observer){ .wait = rules->kinds & WATCH_CPU ? on_wait : NULL,
						.span = evidence->paths ? on_span : NULL,
						.ended = on_ended,
						.forget = on_forget };
	triggers->evidence = evidence;
	triggers->rules = *rules;
	model_observe(evidence->model, &triggers->observer);
	triggers->subscriber.ended = on_app_span;
	if (rules->spans)
		triggers->spans =
			span_collector_new(evidence->model, rules->spans, &triggers->subscriber);
	return triggers;
}

void triggers_free(struct triggers *triggers)
{
	if (!triggers)
		return;
	stall_free(triggers->evidence, triggers->held);
	span_collector_free(triggers->spans);
	vec_free(&triggers->threads);
	free(triggers);
}

struct trigger_counts triggers_total(const struct triggers *triggers)
{
	return triggers->total;
}

struct trigger_counts triggers_take_untold(struct triggers *triggers)
{
	if (triggers->held && stall_length_ns(triggers->held) > triggers->longest_told_ns) {
		blame_settle(triggers->evidence->blame);
		breakdown_sort(&triggers->held->behind);
		triggers->rules.tell(triggers->rules.context, triggers->held, true);
		stall_free(triggers->evidence, TAKE(triggers->held));
	}
	drop_held(triggers);

	struct trigger_counts untold = triggers->untold;

	triggers->untold = (struct trigger_counts){ 0 };
	triggers->longest_told_ns = 0;
	return untold;
}
