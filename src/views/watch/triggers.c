#include "views/watch/triggers.h"

/* A stall that ends sooner is told just once, with its true length. */
#define PATIENCE_NS (200 * NS_PER_MS)
#define MINUTE_NS (60 * NS_PER_S)

enum { BURST = 10 };

/* A thread's last stall that was found while it was open. */
struct sighting {
	u64 end_ns; /* the stall had lasted until then */
	bool blocked;
	bool told;
};

struct triggers {
	const struct witnesses *witnesses;
	struct trigger_rules rules;
	VEC(struct sighting)
	sightings;	   /* by thread index; one from a forgotten thread is too old */
	u64 paid_until_ns; /* each report moves this on by its share of a minute */
	struct trigger_counts total;
	struct trigger_counts untold;
};

static void count(struct trigger_counts *counts, u64 length_ns, bool is_new)
{
	counts->stalls += is_new;
	counts->longest_ns = max_u64(counts->longest_ns, length_ns);
}

static bool rate_allows(struct triggers *triggers)
{
	u64 now_ns = triggers->witnesses->model->now_ns, per_minute = triggers->rules.per_minute;
	u64 cost_ns = per_minute ? MINUTE_NS / per_minute : 0;
	u64 paid_until_ns = max_u64(triggers->paid_until_ns, now_ns) + cost_ns;

	if (paid_until_ns > now_ns + min_u64(per_minute, BURST) * cost_ns)
		return false;
	triggers->paid_until_ns = paid_until_ns;
	return true;
}

static bool was_sighted(struct triggers *triggers, const struct thread *thread, u64 start_ns,
			bool blocked)
{
	const struct sighting *sighting = vec_slot(&triggers->sightings, thread->index);

	return sighting->end_ns > start_ns && sighting->blocked == blocked;
}

/* Counts a stall that is over the limit, and says whether to tell it. */
static bool admit(struct triggers *triggers, const struct thread *thread, struct window stall,
		  bool blocked, bool open)
{
	u64 length_ns = stall.to_ns - stall.from_ns;

	if (!thread->selected || length_ns <= triggers->rules.over_ns)
		return false;

	bool known = was_sighted(triggers, thread, stall.from_ns, blocked);
	struct sighting *sighting = &triggers->sightings.at[thread->index];
	bool tell = known ? sighting->told && !open : rate_allows(triggers);

	count(&triggers->total, length_ns, !known);
	if (!known && !tell)
		count(&triggers->untold, length_ns, true);
	*sighting = (struct sighting){ open ? stall.to_ns : 0, blocked, tell };
	return tell;
}

static void on_wait(void *context, struct thread *thread, const struct wait *wait)
{
	struct triggers *triggers = context;

	if (!admit(triggers, thread, (struct window){ wait->start_ns, wait->end_ns }, false,
		   wait->open))
		return;

	struct stall stall = stall_of_wait(triggers->witnesses, thread, wait);

	triggers->rules.tell(triggers->rules.context, &stall);
	stall_free(&stall);
}

static bool is_watched(const struct triggers *triggers, const struct block *block)
{
	if (block->state == STATE_IOWAIT || block->state == STATE_UNINTERRUPTIBLE)
		return triggers->rules.blocks != BLOCKS_NONE;
	return triggers->rules.blocks == BLOCKS_ALL && block->reason != REASON_KERNEL_WORK;
}

static void on_block(void *context, struct thread *thread, const struct block *block)
{
	struct triggers *triggers = context;

	if (!is_watched(triggers, block) ||
	    !admit(triggers, thread, (struct window){ block->start_ns, block->end_ns }, true,
		   block->open))
		return;

	struct stall stall = stall_of_block(thread, block);

	if (!block->open)
		stall_follow(triggers->witnesses, &stall);
	triggers->rules.tell(triggers->rules.context, &stall);
	stall_free(&stall);
}

static bool is_overdue(struct triggers *triggers, const struct thread *thread, u64 start_ns,
		       u64 by_ns, bool blocked)
{
	return sub_or_zero(by_ns, start_ns) > max_u64(triggers->rules.over_ns, PATIENCE_NS) &&
	       !was_sighted(triggers, thread, start_ns, blocked);
}

static bool scan(struct triggers *triggers, u64 by_ns, bool tell)
{
	const struct witnesses *witnesses = triggers->witnesses;
	struct block block;
	struct wait wait;

	model_each_thread(thread, witnesses->model) {
		bool waiting = thread->selected &&
			       blame_open_wait(witnesses->blame, thread, &wait) &&
			       is_overdue(triggers, thread, wait.start_ns,
					  min_u64(by_ns, wait.end_ns), false);
		bool blocked = thread->selected && triggers->rules.blocks &&
			       causes_open_block(witnesses->causes, thread, &block) &&
			       is_watched(triggers, &block) &&
			       is_overdue(triggers, thread, block.start_ns,
					  min_u64(by_ns, block.end_ns), true);

		if (!tell && (waiting || blocked))
			return true;
		if (waiting)
			on_wait(triggers, thread, &wait);
		if (blocked)
			on_block(triggers, thread, &block);
	}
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

struct triggers *triggers_new(const struct witnesses *witnesses, const struct trigger_rules *rules)
{
	struct triggers *triggers = NEW(struct triggers);

	triggers->witnesses = witnesses;
	triggers->rules = *rules;
	blame_on_wait(witnesses->blame, on_wait, triggers);
	causes_on_block(witnesses->causes, on_block, triggers);
	return triggers;
}

void triggers_free(struct triggers *triggers)
{
	if (triggers)
		vec_free(&triggers->sightings);
	free(triggers);
}

struct trigger_counts triggers_total(const struct triggers *triggers)
{
	return triggers->total;
}

struct trigger_counts triggers_take_untold(struct triggers *triggers)
{
	struct trigger_counts untold = triggers->untold;

	triggers->untold = (struct trigger_counts){ 0 };
	return untold;
}
