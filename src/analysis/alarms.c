#include "analysis/alarms.h"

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

struct alarms {
	const struct witnesses *witnesses;
	struct alarm_rules rules;
	VEC(struct sighting)
	sightings;	   /* by thread index; one from a forgotten thread is too old */
	u64 paid_until_ns; /* each report moves this on by its share of a minute */
	struct alarm_counts total;
	struct alarm_counts untold;
};

static void count(struct alarm_counts *counts, u64 length_ns, bool is_new)
{
	counts->stalls += is_new;
	counts->longest_ns = max_u64(counts->longest_ns, length_ns);
}

static bool rate_allows(struct alarms *alarms)
{
	u64 now_ns = alarms->witnesses->model->now_ns, per_minute = alarms->rules.per_minute;
	u64 cost_ns = per_minute ? MINUTE_NS / per_minute : 0;
	u64 paid_until_ns = max_u64(alarms->paid_until_ns, now_ns) + cost_ns;

	if (paid_until_ns > now_ns + min_u64(per_minute, BURST) * cost_ns)
		return false;
	alarms->paid_until_ns = paid_until_ns;
	return true;
}

static bool was_sighted(struct alarms *alarms, const struct thread *thread, u64 start_ns,
			bool blocked)
{
	const struct sighting *sighting = vec_slot(&alarms->sightings, thread->index);

	return sighting->end_ns > start_ns && sighting->blocked == blocked;
}

/* Counts a stall that is over the limit, and says whether to tell it. */
static bool admit(struct alarms *alarms, const struct thread *thread, struct window stall,
		  bool blocked, bool open)
{
	u64 length_ns = stall.to_ns - stall.from_ns;

	if (!thread->selected || length_ns <= alarms->rules.over_ns)
		return false;

	bool known = was_sighted(alarms, thread, stall.from_ns, blocked);
	struct sighting *sighting = &alarms->sightings.at[thread->index];
	bool tell = known ? sighting->told && !open : rate_allows(alarms);

	count(&alarms->total, length_ns, !known);
	if (!known && !tell)
		count(&alarms->untold, length_ns, true);
	*sighting = (struct sighting){ open ? stall.to_ns : 0, blocked, tell };
	return tell;
}

static void on_wait(void *context, struct thread *thread, const struct wait *wait)
{
	struct alarms *alarms = context;

	if (!admit(alarms, thread, (struct window){ wait->start_ns, wait->end_ns }, false,
		   wait->open))
		return;

	struct stall stall = stall_of_wait(alarms->witnesses, thread, wait);

	alarms->rules.tell(alarms->rules.context, &stall);
	stall_free(&stall);
}

static bool is_watched(const struct alarms *alarms, const struct block *block)
{
	if (block->state == STATE_IOWAIT || block->state == STATE_UNINTERRUPTIBLE)
		return alarms->rules.blocks != BLOCKS_NONE;
	return alarms->rules.blocks == BLOCKS_ALL && block->reason != REASON_KERNEL_WORK;
}

static void on_block(void *context, struct thread *thread, const struct block *block)
{
	struct alarms *alarms = context;

	if (!is_watched(alarms, block) ||
	    !admit(alarms, thread, (struct window){ block->start_ns, block->end_ns }, true,
		   block->open))
		return;

	struct stall stall = stall_of_block(thread, block);

	if (!block->open)
		stall_follow(alarms->witnesses, &stall);
	alarms->rules.tell(alarms->rules.context, &stall);
	stall_free(&stall);
}

static bool is_overdue(struct alarms *alarms, const struct thread *thread, u64 start_ns, u64 by_ns,
		       bool blocked)
{
	return sub_or_zero(by_ns, start_ns) > max_u64(alarms->rules.over_ns, PATIENCE_NS) &&
	       !was_sighted(alarms, thread, start_ns, blocked);
}

static bool scan(struct alarms *alarms, u64 by_ns, bool tell)
{
	const struct witnesses *witnesses = alarms->witnesses;
	struct block block;
	struct wait wait;

	model_each_thread(thread, witnesses->model) {
		bool waiting = thread->selected &&
			       blame_open_wait(witnesses->blame, thread, &wait) &&
			       is_overdue(alarms, thread, wait.start_ns,
					  min_u64(by_ns, wait.end_ns), false);
		bool blocked = thread->selected && alarms->rules.blocks &&
			       causes_open_block(witnesses->causes, thread, &block) &&
			       is_watched(alarms, &block) &&
			       is_overdue(alarms, thread, block.start_ns,
					  min_u64(by_ns, block.end_ns), true);

		if (!tell && (waiting || blocked))
			return true;
		if (waiting)
			on_wait(alarms, thread, &wait);
		if (blocked)
			on_block(alarms, thread, &block);
	}
	return false;
}

bool alarms_overdue(struct alarms *alarms)
{
	return scan(alarms, NEVER, false);
}

void alarms_tell_overdue(struct alarms *alarms, u64 by_ns)
{
	scan(alarms, by_ns, true);
}

struct alarms *alarms_new(const struct witnesses *witnesses, const struct alarm_rules *rules)
{
	struct alarms *alarms = NEW(struct alarms);

	alarms->witnesses = witnesses;
	alarms->rules = *rules;
	blame_on_wait(witnesses->blame, on_wait, alarms);
	causes_on_block(witnesses->causes, on_block, alarms);
	return alarms;
}

void alarms_free(struct alarms *alarms)
{
	if (alarms)
		vec_free(&alarms->sightings);
	free(alarms);
}

struct alarm_counts alarms_total(const struct alarms *alarms)
{
	return alarms->total;
}

struct alarm_counts alarms_take_untold(struct alarms *alarms)
{
	struct alarm_counts untold = alarms->untold;

	alarms->untold = (struct alarm_counts){ 0 };
	return untold;
}
