#include "import/skew.h"

#define MAX_SKEW_NS (200 * NS_PER_US)
#define MAX_SEARCHED 1024
#define EVENTS_PER_CALL 256

/* Whether what is known so far cannot lead to this switch. */
static inline bool lacks_cause(struct translator *translator, const struct tracepoint *tp)
{
	const struct task *next = tasks_get(&translator->tasks, tp->other_tid);

	if (!(translator->survey->features & FEATURE_ALL_TASKS) || tp->cpu == CPU_NONE)
		return false;
	if (tp->cpu < translator->cpus.len && translator->cpus.at[tp->cpu].current != tp->tid)
		return true;
	return next &&
	       (next->state == STATE_RUNNING || (!next->woken && !state_is_runnable(next->state) &&
						 (translator->survey->features & FEATURE_WAKEUPS)));
}

static struct tracepoint *next_switch(struct tracepoint *tp, struct tracepoint *end, u16 cpu)
{
	while (++tp < end) {
		if (tp->kind == TP_SWITCH && tp->cpu == cpu)
			return tp;
	}
	return NULL;
}

/* Two switches of one CPU that were sorted the wrong way round fit the chain when swapped. */
static struct tracepoint *find_swapped(const struct translator *translator, struct tracepoint *tp,
				       struct tracepoint *end)
{
	struct tracepoint *second = next_switch(tp, end, tp->cpu);
	const struct tracepoint *third = second ? next_switch(second, end, tp->cpu) : NULL;

	return second && tp->cpu < translator->cpus.len &&
			       second->tid == translator->cpus.at[tp->cpu].current &&
			       second->other_tid == tp->tid &&
			       (!third || third->tid == tp->other_tid)
		       ? second
		       : NULL;
}

/* A wakeup that comes after the thread has left again is its next one, if it then runs at once. */
static struct tracepoint *find_wakeup(enum tracepoint_kind kind, struct tracepoint *tp,
				      struct tracepoint *end)
{
	struct tracepoint *found = NULL;
	bool left = false;

	for (struct tracepoint *later = tp + 1; later < end; later++) {
		if (later->kind == TP_SWITCH && later->other_tid == tp->other_tid)
			return NULL;
		if (later->tid != tp->other_tid)
			continue;
		left |= later->kind == TP_SWITCH;
		if (found || later->kind != kind)
			continue;
		if (later->cpu == tp->cpu && (left || later->current == later->tid))
			return NULL;
		if (!left)
			return later;
		found = later;
	}
	return found;
}

static struct tracepoint *find_cause(struct translator *translator, struct tracepoint *tp,
				     struct tracepoint *end)
{
	const struct task *next = tasks_get(&translator->tasks, tp->other_tid);
	struct tracepoint *cause = find_swapped(translator, tp, end);

	if (cause || !next)
		return cause;
	if (next->state == STATE_RUNNING) {
		cause = next->cpu == tp->cpu ? NULL : next_switch(tp, end, next->cpu);
		return cause && cause->tid == next->tid ? cause : NULL;
	}
	if (next->state == STATE_UNKNOWN)
		return find_wakeup(TP_WAKEUP_NEW, tp, end);
	if (next->woken || !state_is_blocked(next->state) ||
	    next->since_ns <= translator->lost_until_ns)
		return NULL;
	return find_wakeup(survey_uses(translator->survey, TP_WAKING) ? TP_WAKING : TP_WAKEUP, tp,
			   end);
}

/* The earlier tracepoints of the cause's CPU come along, so that each CPU keeps its order. */
static void translate_causes(struct translator *translator, struct tracepoint *tp,
			     struct tracepoint *end)
{
	for (struct tracepoint *cause; (cause = find_cause(translator, tp, end));) {
		for (struct tracepoint *moved = tp + 1; moved <= cause; moved++) {
			if (moved->cpu != cause->cpu)
				continue;
			moved->time_ns = tp->time_ns;
			translate(translator, moved);
			moved->kind = TP_NONE;
		}
		translator->skewed++;
	}
}

static struct tracepoint *end_of_search(struct tracepoint *tp, struct tracepoint *end)
{
	struct tracepoint *later = tp + 1;

	while (later < end && later - tp < MAX_SEARCHED &&
	       later->time_ns <= tp->time_ns + MAX_SKEW_NS)
		later++;
	return later;
}

struct tracepoint *skew_translate(struct translator *translator, struct tracepoint *tp,
				  struct tracepoint *end, bool last, bool *needs_more)
{
	for (; tp < end && translator->tasks.events.len < EVENTS_PER_CALL; tp++) {
		if (tp->kind == TP_SWITCH && lacks_cause(translator, tp)) {
			struct tracepoint *limit = end_of_search(tp, end);

			if ((*needs_more = limit == end && !last))
				break;
			translate_causes(translator, tp, limit);
		}
		translate(translator, tp);
	}
	return tp;
}
