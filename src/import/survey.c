#include "import/survey.h"

#include "base/text.h"
#include "import/scope.h"

#define PERF_SWITCHES (BIT(TP_PERF_IN) | BIT(TP_PERF_OUT))
#define PERF_TASKS (BIT(TP_PERF_COMM) | BIT(TP_PERF_FORK) | BIT(TP_PERF_EXIT))
#define IRQS (BIT(TP_IRQ_ENTRY) | BIT(TP_IRQ_EXIT))
#define SOFTIRQS (BIT(TP_SOFTIRQ_ENTRY) | BIT(TP_SOFTIRQ_EXIT))
#define TIMERS (BIT(TP_TIMER_ENTRY) | BIT(TP_TIMER_EXIT))
#define QUEUEING (BIT(TP_WAKING) | BIT(TP_WAKEUP) | BIT(TP_WAKEUP_NEW) | BIT(TP_MIGRATE))

struct cpu_cpu_counts {
	u32 switches;
	u32 sent; /* threads that were queued there */
};

struct cpu_counts {
	size_t kinds[TP_KIND_COUNT];
	u32 seen;
	struct state_evidence evidence;
	VEC(struct cpu_cpu_counts) cpus;
	size_t mismatches; /* switches stamped with another task than the one that leaves */
	bool has_cpus;
	bool stacks;
	bool perf_preempts;
	bool perf_both_sides;
};

static void count_switch(struct cpu_counts *cpu_counts, const struct tracepoint *tp)
{
	cpu_counts->stacks |= tp->stack != 0;
	if (tp->cpu != CPU_NONE) {
		cpu_counts->has_cpus = true;
		vec_slot(&cpu_counts->cpus, tp->cpu)->switches++;
	}
	if (tp->kind == TP_SWITCH) {
		states_weigh(&cpu_counts->evidence, tp);
		cpu_counts->mismatches += tp->current != TID_NONE && tp->current != tp->tid;
	} else if (tp->kind == TP_PERF_OUT) {
		cpu_counts->perf_preempts |= tp->value != 0;
		cpu_counts->perf_both_sides |= tp->other_tid != TID_NONE;
	}
}

static void count(struct cpu_counts *cpu_counts, struct survey *survey, const struct tracepoint *tp)
{
	cpu_counts->kinds[tp->kind]++;
	cpu_counts->seen |= BIT(tp->kind);
	survey->irq_flags |= tp->context != CONTEXT_UNKNOWN;
	if (BIT(tp->kind) & (BIT(TP_SWITCH) | PERF_SWITCHES))
		count_switch(cpu_counts, tp);
	else if ((BIT(tp->kind) & QUEUEING) && tp->to_cpu != CPU_NONE)
		vec_slot(&cpu_counts->cpus, tp->to_cpu)->sent++;
}

/* With perf's switch records alone. */
static void plan_records(struct survey *survey, const struct cpu_counts *cpu_counts, u32 release)
{
	survey->used = BIT(TP_LOST) | PERF_SWITCHES | PERF_TASKS;
	survey->scope = SCOPE_ALL;
	if (cpu_counts->perf_both_sides && cpu_counts->has_cpus) {
		survey->used &= ~BIT(TP_PERF_IN);
		survey->features |= FEATURE_ALL_TASKS | FEATURE_CPU_OWNERS;
	}
	if (cpu_counts->perf_preempts || release >= RELEASE(4, 17, 0))
		survey->features |= FEATURE_PREEMPTED | FEATURE_DELAYS;
}

static u32 choose_kinds(const struct survey *survey, const struct cpu_counts *cpu_counts,
			u32 recorded)
{
	const u32 pairs[] = { IRQS, SOFTIRQS, TIMERS };
	u32 used = ~(BIT(TP_NONE) | PERF_SWITCHES | BIT(TP_PERF_EXIT) | (QUEUEING & ~recorded));

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		/* An entry alone would never end; but a rare kind may first fire later. */
		if ((recorded & pairs[i]) && (recorded & pairs[i]) != pairs[i])
			used &= ~pairs[i];
	}
	if (recorded & BIT(TP_WAKING) &&
	    cpu_counts->kinds[TP_WAKING] * 2 >= cpu_counts->kinds[TP_WAKEUP])
		used &= ~BIT(TP_WAKEUP);
	else
		used &= ~BIT(TP_WAKING);
	/* There, only the wakeups and moves that the traced tasks made themselves are recorded. */
	if (survey->scope == SCOPE_PER_TASK)
		used = (used & ~(QUEUEING | IRQS | SOFTIRQS)) |
		       (recorded & (BIT(TP_PERF_IN) | BIT(TP_PERF_EXIT)));
	if (survey->foreign_ids)
		used &= ~PERF_TASKS;
	return used;
}

static void plan_tracepoints(struct survey *survey, const struct cpu_counts *cpu_counts,
			     u32 recorded)
{
	survey->used = choose_kinds(survey, cpu_counts, recorded);
	survey->features |= FEATURE_PREEMPTED | FEATURE_BLOCK_KINDS | FEATURE_DELAYS;
	if (survey_uses(survey, TP_WAKING) || survey_uses(survey, TP_WAKEUP))
		survey->features |= FEATURE_WAKEUPS | FEATURE_WAKERS;
	if (survey_uses(survey, TP_MIGRATE))
		survey->features |= FEATURE_MIGRATIONS;
	if (survey->used & recorded & (IRQS | SOFTIRQS))
		survey->features |= FEATURE_IRQS;
	else
		survey->used &= ~(IRQS | SOFTIRQS);
	if (survey->scope == SCOPE_ALL && cpu_counts->has_cpus)
		survey->features |= FEATURE_ALL_TASKS | FEATURE_CPU_OWNERS;
	if (cpu_counts->stacks)
		survey->features |= FEATURE_STACKS;
	/* A wakeup or two may just not have led to a switch yet. */
	for (size_t cpu = 0; (survey->features & FEATURE_ALL_TASKS) && cpu < cpu_counts->cpus.len;
	     cpu++) {
		if (!cpu_counts->cpus.at[cpu].switches && cpu_counts->cpus.at[cpu].sent > 2)
			*vec_slot(&survey->absent, cpu) = true;
	}
}

void survey_take(struct survey *survey, const struct queue *queue, const struct reader *reader)
{
	const struct hints *hints = &reader->hints;
	u32 release = states_release(reader->info.kernel);
	struct cpu_counts cpu_counts = {};

	for (size_t i = 0; i < queue_ready(queue); i++)
		count(&cpu_counts, survey, queue_peek(queue, i));

	u32 recorded = cpu_counts.seen | hints->recorded;

	survey->features = FEATURE_SWITCHES | (cpu_counts.has_cpus ? FEATURE_CPUS : 0);
	survey->foreign_ids =
		hints->foreign_ids || cpu_counts.mismatches * 10 > cpu_counts.kinds[TP_SWITCH];
	survey->encoding = states_choose(&cpu_counts.evidence, hints->encoding, release);
	scope_find(survey, queue, hints);
	/* The two kinds of record cannot be joined if their ids differ. */
	if (!cpu_counts.kinds[TP_SWITCH] || (survey->scope == SCOPE_PER_TASK &&
					     survey->foreign_ids && cpu_counts.kinds[TP_PERF_IN]))
		plan_records(survey, &cpu_counts, release);
	else
		plan_tracepoints(survey, &cpu_counts, recorded);
	survey->perf_exits = recorded & survey->used & BIT(TP_PERF_EXIT);
	vec_free(&cpu_counts.cpus);
}

void survey_free(struct survey *survey)
{
	map_free(&survey->aliases);
	vec_free(&survey->absent);
}

static void explain_absent(const struct survey *survey, struct trace *trace)
{
	AUTO_VEC strbuf list = {};

	for (size_t cpu = 0; cpu < survey->absent.len && list.len < 200; cpu++) {
		if (survey->absent.at[cpu])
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
	explain_absent(survey, trace);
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
		trace_note(trace,
			   "The trace has no interrupt flags, so a wakeup by an interrupt may "
			   "be credited to the thread that it interrupted.");
	if (tracepoints && survey->encoding == ENCODING_SHIFTED)
		trace_note(trace,
			   "This kernel reports shifted task states (a bug of Linux 4.14 to 4.19), "
			   "which were corrected. Its kworker and rcu threads look the same asleep "
			   "as preempted, and are taken to sleep.");
	if (tracepoints && survey->encoding == ENCODING_INDEX)
		trace_note(trace, "This kernel reports task states by number (a bug of early Linux "
				  "4.14), which were corrected.");
}
