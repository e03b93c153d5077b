#include "import/translate.h"

#include "base/text.h"
#include "import/handlers.h"
#include "import/holes.h"
#include "import/wakers.h"

void translator_free(struct translator *translator)
{
	tasks_free(&translator->tasks);
	vec_free(&translator->cpus);
}

struct cpu_context *translator_add_cpu(struct translator *translator, u16 cpu)
{
	if (cpu == CPU_NONE) {
		wakers_reset(&translator->nowhere, TID_NONE);
		translator->nowhere.switched = true;
		return &translator->nowhere;
	}
	while (translator->cpus.len <= cpu)
		wakers_reset(vec_slot(&translator->cpus, translator->cpus.len), TID_NONE);
	return &translator->cpus.at[cpu];
}

static void wake(struct task *task, const struct tracepoint *tp)
{
	if (task->state == STATE_RUNNING) {
		/* An interrupt that wakes the thread it interrupted has finished before any switch.
		 */
		task->woken = task->cpu != tp->cpu || tp->cpu == CPU_NONE;
		task->woken_running = true;
	} else if (task->state != STATE_PREEMPTED) {
		task->state = task->state == STATE_UNKNOWN ? STATE_UNKNOWN : STATE_WAKEUP;
		task->since_ns = tp->time_ns;
		task->woken = true;
		task->enqueued = false;
		task->queue_cpu = tp->to_cpu;
	}
}

static void on_wakeup(struct translator *translator, const struct tracepoint *tp)
{
	const struct survey *survey = translator->survey;

	if (!tp->value || !tid_is_thread(tp->tid))
		return;

	u32 current = translator_current_tid(translator, tp);
	struct task *task = announced_task(translator, tp, tp->tid, tp->comm, 0, false);

	holes_check_wakeup(translator, tp, task);
	/* No switch would end a wait on that CPU. Without this wakeup the time is unknown. */
	if (survey_lacks_cpu(survey, tp->to_cpu))
		return;

	struct event *event = emit(translator, EV_WAKEUP, tp, tp->tid);

	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->wakeup.waker = wakers_find(cpu_of(translator, tp->cpu), survey, tp, current, task);
	event->wakeup.prio = prio_of(tp->prio);
	event->wakeup.stack = event->wakeup.waker.kind == WAKER_THREAD ? tp->stack : 0;
	/* sched_waking names the previous CPU, which only a migration event would correct. */
	event->wakeup.target_cpu =
		tp->kind == TP_WAKEUP || survey_uses(survey, TP_MIGRATE) ? tp->to_cpu : CPU_NONE;
	wake(task, tp);
}

static enum migration_cause cause_of(struct translator *translator, const struct tracepoint *tp,
				     const struct task *task, u32 current)
{
	const struct task *mover = tasks_get(&translator->tasks, current);

	/* A wakeup moves the thread before sched_wakeup fires. */
	if (state_is_blocked(task->state) && survey_uses(translator->survey, TP_WAKEUP))
		return CAUSE_WAKEUP;
	/* The stopper thread moves tasks for the balancer and for affinity alike. */
	if (mover && starts_with(mover->comm, "migration/"))
		return CAUSE_UNKNOWN;
	if (cpu_of(translator, tp->cpu)->softirq == SOFTIRQ_SCHED ||
	    (task->state == STATE_PREEMPTED && tp->to_cpu == tp->cpu))
		return CAUSE_BALANCE;
	return CAUSE_UNKNOWN;
}

static void on_migrate(struct translator *translator, const struct tracepoint *tp)
{
	struct task *task = tasks_get(&translator->tasks, tp->tid);

	/* Old kernels also report the first placement, and moves that go nowhere. */
	if (!task || task->unborn || tp->from_cpu == tp->to_cpu)
		return;

	u32 current = translator_current_tid(translator, tp);

	announced_task(translator, tp, tp->tid, tp->comm, 0, false);
	holes_check_migration(translator, tp, task);
	task->queue_cpu = tp->to_cpu;
	task->moved_ns = tp->time_ns;

	struct event *event = emit(translator, EV_MIGRATE, tp, tp->tid);

	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->migrate.by_tid = current;
	event->migrate.from_cpu = tp->from_cpu;
	event->migrate.to_cpu = tp->to_cpu;
	event->migrate.cause = cause_of(translator, tp, task, current);
}

static void on_interrupt(struct translator *translator, const struct tracepoint *tp)
{
	wakers_track(cpu_of(translator, tp->cpu), tp);
	if (tp->kind == TP_TIMER_ENTRY || tp->kind == TP_TIMER_EXIT || tp->cpu == CPU_NONE)
		return;

	struct event *event = emit(translator, EV_IRQ, tp, TID_NONE);

	event->irq.number = min_u64(tp->value, IRQ_NONE);
	event->flags = (tp->kind == TP_IRQ_EXIT || tp->kind == TP_SOFTIRQ_EXIT ? EVF_EXIT : 0) |
		       (tp->kind >= TP_SOFTIRQ_ENTRY ? EVF_SOFT : 0);
}

static void on_lost(struct translator *translator, const struct tracepoint *tp)
{
	struct event *event = emit(translator, EV_LOST, tp, TID_NONE);
	struct cpu_context *cpu = cpu_of(translator, tp->cpu);

	event->lost.from_ns = tp->lost.from_ns;
	event->lost.until_ns = tp->lost.until_ns;
	event->lost.count = tp->lost.count;
	translator->lost_until_ns =
		max_u64(max_u64(tp->lost.until_ns, tp->time_ns), translator->lost_until_ns);
	wakers_reset(cpu, TID_NONE);
	cpu->switched = true;
	cpu->in_hole = false;
}

/* A second tracer's tid may be of another pid namespace, so the kernel's switches count for more.
 */
static void on_marker(struct translator *translator, const struct tracepoint *tp)
{
	u32 holder = translator->survey->features & FEATURE_ALL_TASKS
			     ? cpu_of(translator, tp->cpu)->current
			     : TID_NONE;
	const struct task *stated = tasks_get(&translator->tasks, tp->current);
	bool is_elsewhere = stated && stated->state != STATE_RUNNING && tid_is_thread(holder);
	u32 tid = is_elsewhere ? holder : translator_current_tid(translator, tp);
	const struct task *task = announced_task(translator, tp, tid, NULL, 0, false);

	if (!task)
		return;

	struct event *event = emit(translator, EV_MARKER, tp, tid);

	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->marker.name = tp->value;
	event->marker.phase = tp->kind == TP_SPAN_BEGIN ? MARKER_BEGIN
			      : tp->kind == TP_SPAN_END ? MARKER_END
							: MARKER_INSTANT;
}

static void on_profile(struct translator *translator, const struct tracepoint *tp)
{
	if (tid_is_thread(tp->tid))
		emit(translator, EV_PROFILE, tp, tp->tid)->profile.stack = tp->stack;
}

static tracepoint_handler *const handlers[TP_KIND_COUNT] = {
	[TP_SWITCH] = translate_switch,
	[TP_WAKING] = on_wakeup,
	[TP_WAKEUP] = on_wakeup,
	[TP_WAKEUP_NEW] = translate_create,
	[TP_MIGRATE] = on_migrate,
	[TP_FORK] = translate_create,
	[TP_NEWTASK] = translate_create,
	[TP_EXEC] = translate_exec,
	[TP_RENAME] = translate_rename,
	[TP_IRQ_ENTRY] = on_interrupt,
	[TP_IRQ_EXIT] = on_interrupt,
	[TP_SOFTIRQ_ENTRY] = on_interrupt,
	[TP_SOFTIRQ_EXIT] = on_interrupt,
	[TP_TIMER_ENTRY] = on_interrupt,
	[TP_TIMER_EXIT] = on_interrupt,
	[TP_STATEDUMP] = translate_statedump,
	[TP_BLOCKED_REASON] = translate_blocked_reason,
	[TP_LOST] = on_lost,
	[TP_SWITCH_IN] = translate_switch_in,
	[TP_SPAN_BEGIN] = on_marker,
	[TP_SPAN_END] = on_marker,
	[TP_INSTANT] = on_marker,
	[TP_PERF_IN] = translate_perf_in,
	[TP_PERF_OUT] = translate_perf_out,
	[TP_PERF_COMM] = translate_rename,
	[TP_PERF_FORK] = translate_create,
	[TP_PERF_EXIT] = translate_perf_exit,
	[TP_PROFILE] = on_profile,
};

void translate(struct translator *translator, struct tracepoint *tp)
{
	const struct survey *survey = translator->survey;

	if (tp->kind > TP_SWITCH && tp->kind <= TP_OTHER && knows_current(survey, tp))
		holes_check_current(translator, tp, cpu_of(translator, tp->cpu));
	if (survey->false_flags && tp->context == CONTEXT_THREAD)
		tp->context = CONTEXT_UNKNOWN;
	if (survey_uses(survey, tp->kind) && handlers[tp->kind])
		handlers[tp->kind](translator, tp);
	else if (tp->kind == TP_WAKEUP && survey_uses(survey, TP_WAKING))
		holes_check_enqueue(translator, tp);
	else
		translator->ignored |= BIT(tp->kind);
}

void translate_end(struct translator *translator, u64 time_ns)
{
	struct tracepoint tp = tracepoint_blank(TP_PERF_IN);

	tp.time_ns = time_ns;
	if (translator->survey->scope == SCOPE_PER_TASK ||
	    survey_uses(translator->survey, TP_PERF_IN))
		translator_forget_open(translator, &tp);
	holes_check_end(translator, time_ns);
	emit(translator, EV_CLOCK, &tp, TID_NONE);
}
