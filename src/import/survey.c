#include "import/survey.h"

#include "base/text.h"
#include "import/scope.h"

#define PERF_SWITCHES (BIT(TP_PERF_IN) | BIT(TP_PERF_OUT))
#define PERF_TASKS (BIT(TP_PERF_COMM) | BIT(TP_PERF_FORK) | BIT(TP_PERF_EXIT))
#define IRQS (BIT(TP_IRQ_ENTRY) | BIT(TP_IRQ_EXIT))
#define SOFTIRQS (BIT(TP_SOFTIRQ_ENTRY) | BIT(TP_SOFTIRQ_EXIT))
#define TIMERS (BIT(TP_TIMER_ENTRY) | BIT(TP_TIMER_EXIT))
#define MARKERS (BIT(TP_SPAN_BEGIN) | BIT(TP_SPAN_END) | BIT(TP_INSTANT))
#define QUEUEING (BIT(TP_WAKING) | BIT(TP_WAKEUP) | BIT(TP_WAKEUP_NEW) | BIT(TP_MIGRATE))

struct cpu_traffic {
	u32 switches;
	u32 sent; /* threads that were queued there */
};

struct survey_counts {
	size_t kinds[TP_KIND_COUNT];
	u32 seen;
	struct state_evidence evidence;
	VEC(struct cpu_traffic) cpus;
	size_t mismatches; /* switches stamped with another task than the one that leaves */
	size_t hidden; /* of those, the ones stamped with 0, as tasks outside a pid namespace are */
	size_t matches; /* switches of threads that are stamped with the right one */
	bool irq_context;
	size_t idle_wakes; /* the idle task is said to wake a thread outside any interrupt */
	bool has_cpus;
	bool stacks;
	bool perf_preempts;
	bool perf_both_sides;
};

static void count_switch(struct survey_counts *counts, const struct tracepoint *tp)
{
	counts->stacks |= tp->stack != 0;
	if (tp->cpu != CPU_NONE) {
		counts->has_cpus = true;
		vec_slot(&counts->cpus, tp->cpu)->switches++;
	}
	if (tp->kind == TP_SWITCH) {
		counts->mismatches += tp->current != TID_NONE && tp->current != tp->tid;
		counts->hidden += tp->current == TID_IDLE && tp->tid != TID_IDLE;
		counts->matches += tp->current == tp->tid && tp->tid != TID_IDLE;
	} else if (tp->kind == TP_PERF_OUT) {
		counts->perf_preempts |= tp->value != 0;
		counts->perf_both_sides |= tp->other_tid != TID_NONE;
	}
}

static void count(struct survey_counts *counts, struct survey *survey, const struct tracepoint *tp)
{
	counts->kinds[tp->kind]++;
	counts->seen |= BIT(tp->kind);
	survey->irq_flags |= tp->context != CONTEXT_UNKNOWN;
	counts->irq_context |= tp->context >= CONTEXT_SOFTIRQ;
	counts->idle_wakes += (tp->kind == TP_WAKING || tp->kind == TP_TIMER_ENTRY) &&
			      tp->current == TID_IDLE && tp->context == CONTEXT_THREAD;
	counts->stacks |= tp->kind == TP_BLOCKED_REASON && tp->stack;
	states_add_evidence(&counts->evidence, tp);
	if (BIT(tp->kind) & (BIT(TP_SWITCH) | PERF_SWITCHES))
		count_switch(counts, tp);
	else if ((BIT(tp->kind) & QUEUEING) && tp->to_cpu != CPU_NONE)
		vec_slot(&counts->cpus, tp->to_cpu)->sent++;
}

/* Chooses what to use if the trace has perf's switch records and no sched_switch. */
static void plan_records(struct survey *survey, const struct survey_counts *counts, u32 release)
{
	survey->used = BIT(TP_LOST) | PERF_SWITCHES | PERF_TASKS | MARKERS;
	survey->scope = SCOPE_ALL;
	if (counts->perf_both_sides && counts->has_cpus) {
		survey->used &= ~BIT(TP_PERF_IN);
		survey->features |= FEATURE_ALL_TASKS | FEATURE_CPU_OWNERS;
	}
	if (counts->perf_preempts || release >= RELEASE(4, 17, 0))
		survey->features |= FEATURE_PREEMPTED | FEATURE_DELAYS;
}

static u32 choose_kinds(const struct survey *survey, const struct survey_counts *counts,
			u32 recorded)
{
	const u32 pairs[] = { IRQS, SOFTIRQS, TIMERS };
	u32 used = ~(BIT(TP_NONE) | PERF_SWITCHES | BIT(TP_PERF_EXIT) | (QUEUEING & ~recorded));

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		/* An entry without its exit is useless. A pair that has not fired yet may still. */
		if ((recorded & pairs[i]) && (recorded & pairs[i]) != pairs[i])
			used &= ~pairs[i];
	}
	if (recorded & BIT(TP_WAKING) && counts->kinds[TP_WAKING] * 2 >= counts->kinds[TP_WAKEUP])
		used &= ~BIT(TP_WAKEUP);
	else
		used &= ~BIT(TP_WAKING);
	/* A per-task trace has only the wakeups and moves that its own tasks performed. */
	if (survey->scope == SCOPE_PER_TASK)
		used = (used & ~(QUEUEING | IRQS | SOFTIRQS)) |
		       (recorded & (BIT(TP_PERF_IN) | BIT(TP_PERF_EXIT)));
	if (survey->foreign_ids)
		used &= ~PERF_TASKS;
	return used;
}

static void plan_tracepoints(struct survey *survey, const struct survey_counts *counts,
			     u32 recorded)
{
	survey->used = choose_kinds(survey, counts, recorded);
	survey->features |= FEATURE_PREEMPTED | FEATURE_BLOCK_KINDS | FEATURE_DELAYS;
	if (survey_uses(survey, TP_WAKING) || survey_uses(survey, TP_WAKEUP))
		survey->features |= FEATURE_WAKEUPS | FEATURE_WAKERS;
	if (survey_uses(survey, TP_MIGRATE))
		survey->features |= FEATURE_MIGRATIONS;
	if (survey->used & recorded & (IRQS | SOFTIRQS))
		survey->features |= FEATURE_IRQS;
	else
		survey->used &= ~(IRQS | SOFTIRQS);
	if (survey->scope == SCOPE_ALL && counts->has_cpus)
		survey->features |= FEATURE_ALL_TASKS | FEATURE_CPU_OWNERS;
	if (recorded & BIT(TP_BLOCKED_REASON))
		survey->features |= FEATURE_IOWAIT;
	if (counts->stacks)
		survey->features |= FEATURE_STACKS;
	/* A CPU without switches is unrecorded once several threads have been queued there. */
	for (size_t cpu = 0; (survey->features & FEATURE_ALL_TASKS) && cpu < counts->cpus.len;
	     cpu++) {
		if (!counts->cpus.at[cpu].switches && counts->cpus.at[cpu].sent > 2)
			*vec_slot(&survey->unrecorded_cpus, cpu) = true;
	}
}

/* Decides what the columns beside the tracepoints are worth. */
static void judge_columns(struct survey *survey, const struct survey_counts *counts,
			  const struct trace_hints *hints)
{
	survey->foreign_ids = hints->foreign_ids ||
			      (counts->hidden > 1 && counts->matches * 10 < counts->mismatches);
	survey->unreliable_tids = survey->foreign_ids || counts->mismatches;
	survey->false_flags =
		!counts->irq_context && (hints->false_flags || counts->idle_wakes > 1);
	survey->exported = hints->exported;
	survey->irq_flags &= !survey->false_flags;
}

void survey_take(struct survey *survey, const tracepoint_vec *sorted,
		 const struct trace_reader *reader)
{
	const struct trace_hints *hints = &reader->hints;
	u32 release = states_release(reader->info.kernel);
	struct survey_counts counts = {};

	vec_each(tp, sorted)
		count(&counts, survey, tp);

	u32 recorded = counts.seen | hints->recorded;

	survey->features = FEATURE_SWITCHES | (counts.has_cpus ? FEATURE_CPUS : 0);
	if (recorded & (MARKERS | BIT(TP_PROBE)))
		survey->features |= FEATURE_MARKERS;
	judge_columns(survey, &counts, hints);
	survey->encoding = states_choose(&counts.evidence, hints->encoding, release);
	survey->may_be_shifted = states_may_be_shifted(&counts.evidence, release);
	survey->marks_preemption =
		survey->encoding == ENCODING_REPORTED && counts.evidence.preempted;
	scope_find(survey, sorted, hints);
	/* The two kinds of record cannot be joined if their ids differ. */
	if (!counts.kinds[TP_SWITCH] ||
	    (survey->scope == SCOPE_PER_TASK && survey->foreign_ids && counts.kinds[TP_PERF_IN]))
		plan_records(survey, &counts, release);
	else
		plan_tracepoints(survey, &counts, recorded);
	/* Samples have the ids of perf's own records. */
	survey->used &= ~BIT(TP_PROFILE);
	if ((recorded & BIT(TP_PROFILE)) && survey_uses(survey, TP_PERF_COMM)) {
		survey->used |= BIT(TP_PROFILE);
		survey->features |= FEATURE_PROFILE;
	}
	survey->perf_exits = recorded & survey->used & BIT(TP_PERF_EXIT);
	vec_free(&counts.cpus);
	states_free_evidence(&counts.evidence);
}

void survey_free(struct survey *survey)
{
	map_free(&survey->named_tids);
	vec_free(&survey->unrecorded_cpus);
}

static void explain_unrecorded_cpus(const struct survey *survey, struct trace *trace)
{
	AUTO_VEC strbuf list = {};

	for (size_t cpu = 0; cpu < survey->unrecorded_cpus.len && list.len < 200; cpu++) {
		if (survey->unrecorded_cpus.at[cpu])
			strbuf_printf(&list, "%s%zu", list.len ? ", " : "", cpu);
	}
	if (list.len)
		trace_note(trace,
			   "The trace has no switches from CPU %s, so the time that threads spent "
			   "there is unknown.",
			   strbuf_string(&list));
}

static void explain_scope(const struct survey *survey, struct trace *trace)
{
	if (survey->scope == SCOPE_FILTERED)
		trace_note(trace, "The trace was filtered by name or pid. Only the threads that "
				  "matched are complete, so only they are shown.");
	if (survey->scope == SCOPE_PER_TASK && !survey_uses(survey, TP_PERF_IN))
		trace_note(trace,
			   "This per-task trace has switch-outs only, so much time is unknown. "
			   "To record both sides, give perf record -a or --switch-events.");
	explain_unrecorded_cpus(survey, trace);
}

void survey_explain(const struct survey *survey, struct trace *trace)
{
	bool tracepoints = survey_uses(survey, TP_SWITCH);

	explain_scope(survey, trace);
	if (!(survey->features & FEATURE_PREEMPTED))
		trace_note(trace, "These switch records do not say whether a thread was preempted "
				  "(Linux 4.17 added that), so time off the CPU is unknown.");
	if (tracepoints && survey->foreign_ids)
		trace_note(trace, "perf ran inside a pid namespace; the ids shown are the host's.");
	if (survey_uses(survey, TP_WAKEUP))
		trace_note(trace, "The trace has sched_wakeup but no sched_waking, so waits start "
				  "when the thread is queued, a little after its wakeup began.");
	if ((survey->features & FEATURE_WAKERS) && !survey->irq_flags)
		trace_note(trace, "The trace has no interrupt flags%s.",
			   survey_names_wakers(survey)
				   ? ", so a wakeup by an interrupt may be credited to the thread "
				     "that it interrupted"
				   : " (a converter wrote the same ones for every event), so it "
				     "cannot say which thread woke another");
	if (tracepoints && survey->may_be_shifted && survey->encoding != ENCODING_SHIFTED)
		trace_note(trace,
			   "No kworker or rcu thread ever sleeps in this trace. Linux 4.14 to 4.19 "
			   "reports shifted states that look like this, and then sleep and CPU "
			   "wait are "
			   "confused. To tell, keep some lines in which swapper leaves a CPU.");
	if (tracepoints && survey->encoding == ENCODING_SHIFTED)
		trace_note(trace,
			   "This kernel reports shifted task states (a bug of Linux 4.14 to 4.19), "
			   "which were corrected. Its kworker and rcu threads look the same asleep "
			   "as preempted, and are taken to sleep.");
	if (tracepoints && survey->encoding == ENCODING_INDEX)
		trace_note(trace, "This kernel reports task states by number (a bug of early Linux "
				  "4.14), which were corrected.");
}
