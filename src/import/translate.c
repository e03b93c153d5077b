#include "import/translate.h"

#include <sched.h>

#include "base/text.h"
#include "import/holes.h"
#include "import/wakers.h"

/* The statuses of LTTng's state dump. */
enum { DUMP_EXIT = 3, DUMP_ZOMBIE = 4, DUMP_WAIT = 5, DUMP_DEAD = 7 };

void translator_free(struct translator *translator)
{
	tasks_free(&translator->tasks);
	vec_free(&translator->cpus);
}

static struct cpu_context *add_cpu(struct translator *translator, u16 cpu)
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

static inline struct cpu_context *cpu_of(struct translator *translator, u16 cpu)
{
	return cpu < translator->cpus.len ? &translator->cpus.at[cpu] : add_cpu(translator, cpu);
}

CORE_INLINE struct event *emit(struct translator *translator, enum event_kind kind,
			       const struct tracepoint *tp, u32 tid)
{
	return tasks_emit(&translator->tasks, kind, tp->time_ns, tid, tp->cpu);
}

static s16 prio_of(s32 prio)
{
	return prio >= -1 && prio <= 140 ? prio : PRIO_NONE;
}

static void begin(struct translator *translator, const struct tracepoint *tp, struct task *task,
		  u16 cpu, enum state state)
{
	struct event *event = tasks_emit(&translator->tasks, EV_BEGIN, tp->time_ns, task->tid, cpu);

	event->flags = task->unborn ? EVF_BORN : 0;
	event->begin.parent_tid = task->unborn ? task->parent_tid : TID_NONE;
	event->begin.state = task->state = state;
	task->since_ns = state == STATE_UNKNOWN ? 0 : tp->time_ns;
	task->queue_cpu = cpu;
	task->unborn = false;
}

/* Decides whether all the switches of a task are in the trace. `proven`: this one says so. */
static void cover(struct translator *translator, const struct tracepoint *tp, struct task *task,
		  bool proven)
{
	const struct survey *survey = translator->survey;
	bool traced = task->traced || proven;

	if (survey->scope == SCOPE_FILTERED && (!task->traced || !task->announced)) {
		enum coverage coverage = survey_coverage(survey, task->tid, task->comm);

		if (coverage != COVERAGE_UNSEEN)
			traced = coverage == COVERAGE_COMPLETE;
	}
	if (task->traced && !traced)
		emit(translator, EV_END, tp, task->tid);
	if (task->traced != traced)
		task->since_ns = 0;
	task->traced = traced;
}

static void introduce(struct translator *translator, const struct tracepoint *tp, struct task *task,
		      bool proven)
{
	if (translator->survey->scope == SCOPE_ALL)
		task->traced = true;
	else
		cover(translator, tp, task, proven);
	if (task->unborn && task->traced)
		begin(translator, tp, task, tp->kind == TP_WAKEUP_NEW ? tp->to_cpu : CPU_NONE,
		      tp->kind == TP_SWITCH || tp->kind == TP_PERF_IN ? STATE_UNKNOWN
								      : STATE_WAKEUP);
	task->unborn = false;
	tasks_announce(&translator->tasks, task, tp->time_ns);
}

/* The task, made known to the sink; NULL for the idle task. */
CORE_INLINE struct task *mention(struct translator *translator, const struct tracepoint *tp,
				 u32 tid, const char *comm, u32 pid, bool proven)
{
	struct task *task = tasks_get(&translator->tasks, tid);

	if (!task)
		return NULL;
	tasks_learn(task, comm, pid);
	if (!task->announced || !task->traced)
		introduce(translator, tp, task, proven);
	return task;
}

/* perf's columns can hold other ids than the kernel's, but they never come with flags. */
static inline bool knows_current(const struct survey *survey, const struct tracepoint *tp)
{
	return tp->current != TID_NONE && (tp->context || !survey->ids_mislead);
}

/* The task that the CPU was running, or TID_NONE. */
static u32 meet_current(struct translator *translator, const struct tracepoint *tp)
{
	const struct survey *survey = translator->survey;
	struct cpu_context *cpu = cpu_of(translator, tp->cpu);

	if (!knows_current(survey, tp))
		return survey->scope == SCOPE_ALL ? cpu->current : TID_NONE;

	struct task *task = tasks_get(&translator->tasks, tp->current);

	if (!task)
		return tp->current;
	/* Text gives the name that the task had when it was printed: a last resort. */
	mention(translator, tp, task->tid, task->comm[0] ? NULL : tp->other_comm, tp->current_pid,
		survey->scope == SCOPE_PER_TASK);
	if (!cpu->switched && cpu->current == TID_NONE && !survey->exported &&
	    task->state == STATE_UNKNOWN && !task->woken &&
	    (survey->features & FEATURE_ALL_TASKS) && !survey_lacks_cpu(survey, tp->cpu)) {
		begin(translator, tp, task, tp->cpu, STATE_RUNNING);
		task->cpu = tp->cpu;
		cpu->current = tp->current;
	}
	return tp->current;
}

static inline void leave(struct task *task, const struct tracepoint *tp, enum state state)
{
	task->state = state;
	task->since_ns = tp->time_ns;
	task->queue_cpu = tp->cpu;
	task->woken &= state_is_blocked(state);
	if (state == STATE_DEAD) {
		tasks_reset(task);
		task->exited = true;
	}
}

static inline void arrive(struct task *task, const struct tracepoint *tp)
{
	task->state = STATE_RUNNING;
	task->since_ns = tp->time_ns;
	task->cpu = task->queue_cpu = tp->cpu;
	task->woken = task->woken_running = task->exited = false;
}

CORE_INLINE void emit_switch(struct translator *translator, const struct tracepoint *tp,
			     struct task *from, struct task *to, enum state state)
{
	struct cpu_context *cpu = cpu_of(translator, tp->cpu);

	if (tp->tid != TID_NONE && tp->other_tid != TID_NONE)
		holes_check_switch(translator, tp, cpu, from, to);

	struct event *event = emit(translator, EV_SWITCH, tp, tp->tid);

	event->flags = (from && !from->traced ? EVF_UNTRACED : 0) |
		       (to && !to->traced ? EVF_NEXT_UNTRACED : 0);
	event->sw.next_tid = tp->other_tid;
	event->sw.stack = tp->stack;
	event->sw.prio = prio_of(tp->prio);
	event->sw.next_prio = prio_of(tp->other_prio);
	event->sw.state = tp->tid == TID_IDLE ? STATE_PREEMPTED : state;
	if (from)
		leave(from, tp, state);
	if (to)
		arrive(to, tp);
	cpu->previous = tp->tid;
	cpu->switch_ns = tp->time_ns;
	wakers_reset(cpu, tp->other_tid);
	cpu->switched = true;
}

static bool is_bystander(const struct survey *survey, u32 tid, const char *comm)
{
	return survey->scope == SCOPE_FILTERED &&
	       survey_coverage(survey, tid, comm) == COVERAGE_PARTIAL;
}

/* Says more of an uninterruptible sleep that is under way. */
static void describe_block(struct translator *translator, const struct tracepoint *tp,
			   struct task *task)
{
	struct event *event = emit(translator, EV_BEGIN, tp, task->tid);

	event->cpu = task->cpu;
	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->begin.parent_tid = TID_NONE;
	event->begin.stack = task->caller;
	event->begin.state = task->in_iowait ? STATE_IOWAIT : STATE_UNINTERRUPTIBLE;
}

/* Android reports it at the wakeup, or in newer kernels just before the switch. */
static void on_blocked_reason(struct translator *translator, const struct tracepoint *tp)
{
	struct task *task = tasks_get(&translator->tasks, tp->tid);

	if (!task)
		return;
	task->in_iowait = tp->value;
	task->caller = tp->stack;
	if (task->state == STATE_RUNNING)
		return;
	if (task->uninterruptible && task->since_ns > translator->lost_until_ns)
		describe_block(translator, tp, task);
	task->in_iowait = false;
	task->caller = 0;
}

static void on_switch(struct translator *translator, const struct tracepoint *tp)
{
	struct survey *survey = translator->survey;
	enum state state = states_decode(survey->encoding, tp);
	struct task *from = mention(translator, tp, tp->tid, tp->comm,
				    tp->current == tp->tid ? tp->current_pid : 0,
				    survey->scope == SCOPE_PER_TASK ||
					    is_bystander(survey, tp->other_tid, tp->other_comm));

	if (tp->cpu < survey->absent.len)
		survey->absent.at[tp->cpu] = false;
	survey->ids_mislead |= tp->current != tp->tid && tp->current != TID_NONE;
	if (from) {
		from->uninterruptible = state == STATE_UNINTERRUPTIBLE;
		from->left_user_mode = survey->marks_preemption && tp->value == 0;
	}
	if (survey_uses(survey, TP_PERF_IN)) {
		struct tracepoint half = *tp;

		half.other_tid = TID_NONE;
		emit_switch(translator, &half, from, NULL, state);
		return;
	}
	emit_switch(translator, tp, from,
		    mention(translator, tp, tp->other_tid, tp->other_comm, 0,
			    is_bystander(survey, tp->tid, tp->comm)),
		    state);
	if (from && (from->in_iowait || from->caller)) {
		if (from->uninterruptible)
			describe_block(translator, tp, from);
		from->in_iowait = false;
		from->caller = 0;
	}
}

static void on_switch_in(struct translator *translator, const struct tracepoint *tp)
{
	emit_switch(translator, tp, NULL,
		    mention(translator, tp, tp->other_tid, tp->other_comm, 0, false),
		    STATE_UNKNOWN);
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

	u32 current = meet_current(translator, tp);
	struct task *task = mention(translator, tp, tp->tid, tp->comm, 0, false);

	holes_check_wakeup(translator, tp, task);
	/* Nothing would end its wait there. A block that no wakeup ends is unknown. */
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

	u32 current = meet_current(translator, tp);

	mention(translator, tp, tp->tid, tp->comm, 0, false);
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

/* Up to four tracepoints tell of one birth, each with some of the facts. */
static void on_create(struct translator *translator, const struct tracepoint *tp)
{
	struct task *task = tasks_get(&translator->tasks, tp->tid);
	bool named_parent = tp->kind == TP_FORK || tp->kind == TP_PERF_FORK;

	if (!task || (tp->kind == TP_WAKEUP_NEW && !tp->value))
		return;

	u32 current = tp->kind == TP_PERF_FORK ? TID_NONE : meet_current(translator, tp);
	struct task *parent = tasks_get(&translator->tasks, named_parent ? tp->other_tid : current);
	bool just_born = task->state == STATE_WAKEUP && task->cpu == CPU_NONE && parent &&
			 task->parent_tid == parent->tid;

	if (!task->unborn && !just_born) {
		tasks_reset(task);
		task->unborn = true;
		task->parent_tid = parent ? parent->tid : TID_NONE;
		tasks_learn(task, parent ? parent->comm : NULL, 0);
	}
	tasks_learn(task, tp->comm, tp->pid);
	if (tp->kind == TP_NEWTASK)
		tasks_learn(task, NULL,
			    !(tp->value & CLONE_THREAD) ? tp->tid
			    : parent			? parent->pid
							: 0);
	/* The kernel's own count of the first wait starts at sched_wakeup_new. */
	if (tp->kind == TP_WAKEUP_NEW || !survey_uses(translator->survey, TP_WAKEUP_NEW))
		mention(translator, tp, tp->tid, NULL, 0,
			translator->survey->scope == SCOPE_PER_TASK);
}

static void on_rename(struct translator *translator, const struct tracepoint *tp)
{
	/* For a time task_rename had no pid. */
	struct task *task =
		tasks_get(&translator->tasks, tp->tid == TID_NONE ? tp->current : tp->tid);

	if (!task)
		return;
	tasks_learn(task, tp->comm, tp->pid);
	if (task->present)
		mention(translator, tp, task->tid, NULL, 0, false);
}

static void on_exec(struct translator *translator, const struct tracepoint *tp)
{
	struct task *task = tasks_get(&translator->tasks, tp->tid);
	struct task *old = tasks_get(&translator->tasks, tp->other_tid);

	if (!task)
		return;
	if (old && old != task) {
		task->traced |= old->traced;
		task->announced = task->exited = false;
		task->state = old->state;
		task->since_ns = old->since_ns;
		task->cpu = task->queue_cpu = old->cpu;
		vec_each(cpu, &translator->cpus)
			if (cpu->current == old->tid)
				cpu->current = task->tid;
		tasks_reset(old);
	} else {
		mention(translator, tp, tp->tid, NULL, tp->tid, false);
	}
	if (task->traced)
		emit(translator, EV_EXEC, tp, tp->tid)->exec.old_tid = old ? old->tid : tp->tid;
	mention(translator, tp, tp->tid, NULL, tp->tid, false);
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

static void on_statedump(struct translator *translator, const struct tracepoint *tp)
{
	if (tp->value == DUMP_EXIT || tp->value == DUMP_ZOMBIE || tp->value == DUMP_DEAD)
		return;

	struct task *task = mention(translator, tp, tp->tid, tp->comm, tp->pid, false);

	if (task && task->traced && task->state == STATE_UNKNOWN)
		begin(translator, tp, task, CPU_NONE,
		      tp->value == DUMP_WAIT ? STATE_BLOCKED : STATE_UNKNOWN);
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
	u32 tid = is_elsewhere ? holder : meet_current(translator, tp);
	const struct task *task = mention(translator, tp, tid, NULL, 0, false);

	if (!task)
		return;

	struct event *event = emit(translator, EV_MARKER, tp, tid);

	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->marker.name = tp->value;
	event->marker.phase = tp->kind == TP_SPAN_BEGIN ? MARKER_BEGIN
			      : tp->kind == TP_SPAN_END ? MARKER_END
							: MARKER_INSTANT;
}

static void on_perf_in(struct translator *translator, const struct tracepoint *tp)
{
	struct tracepoint half = *tp;

	half.tid = TID_NONE;
	half.other_tid = tp->tid;
	if (tid_is_thread(tp->tid))
		emit_switch(translator, &half, NULL,
			    mention(translator, tp, tp->tid, tp->comm, tp->pid, true),
			    STATE_UNKNOWN);
}

static void on_perf_out(struct translator *translator, const struct tracepoint *tp)
{
	struct tracepoint whole = *tp;
	enum state state = tp->value					      ? STATE_PREEMPTED
			   : translator->survey->features & FEATURE_PREEMPTED ? STATE_BLOCKED
									      : STATE_UNKNOWN;

	/* A thread gives up its tid before its last switch, unless it is its process's first. */
	if (tp->tid == TID_NONE)
		whole.tid = cpu_of(translator, tp->cpu)->current;

	struct task *from = mention(translator, tp, whole.tid, tp->comm, tp->pid, true);

	if (from &&
	    (tp->tid == TID_NONE || (from->exiting && !tp->value && from->pid == from->tid)))
		state = STATE_DEAD;

	struct task before = from ? *from : (struct task){};

	emit_switch(translator, &whole, from, mention(translator, tp, tp->other_tid, NULL, 0, true),
		    state);
	/* It may only have blocked on its way out, and no later record would name it. */
	if (from && state == STATE_DEAD) {
		tasks_learn(from, before.comm, before.pid);
		from->exiting = true;
	}
}

static void on_perf_exit(struct translator *translator, const struct tracepoint *tp)
{
	struct task *task = tasks_get(&translator->tasks, tp->tid);
	struct tracepoint last = *tp;

	if (!task || !task->present)
		return;
	task->exiting = true;
	last.other_tid = TID_NONE;
	/* Per-task records end here, without a last switch. */
	if (!(translator->survey->features & FEATURE_ALL_TASKS) && task->traced)
		emit_switch(translator, &last, task, NULL, STATE_DEAD);
}

static void on_profile(struct translator *translator, const struct tracepoint *tp)
{
	if (tid_is_thread(tp->tid))
		emit(translator, EV_PROFILE, tp, tp->tid)->profile.stack = tp->stack;
}

static void (*const handlers[TP_KIND_COUNT])(struct translator *, const struct tracepoint *) = {
	[TP_SWITCH] = on_switch,
	[TP_WAKING] = on_wakeup,
	[TP_WAKEUP] = on_wakeup,
	[TP_WAKEUP_NEW] = on_create,
	[TP_MIGRATE] = on_migrate,
	[TP_FORK] = on_create,
	[TP_NEWTASK] = on_create,
	[TP_EXEC] = on_exec,
	[TP_RENAME] = on_rename,
	[TP_IRQ_ENTRY] = on_interrupt,
	[TP_IRQ_EXIT] = on_interrupt,
	[TP_SOFTIRQ_ENTRY] = on_interrupt,
	[TP_SOFTIRQ_EXIT] = on_interrupt,
	[TP_TIMER_ENTRY] = on_interrupt,
	[TP_TIMER_EXIT] = on_interrupt,
	[TP_STATEDUMP] = on_statedump,
	[TP_BLOCKED_REASON] = on_blocked_reason,
	[TP_LOST] = on_lost,
	[TP_SWITCH_IN] = on_switch_in,
	[TP_SPAN_BEGIN] = on_marker,
	[TP_SPAN_END] = on_marker,
	[TP_INSTANT] = on_marker,
	[TP_PERF_IN] = on_perf_in,
	[TP_PERF_OUT] = on_perf_out,
	[TP_PERF_COMM] = on_rename,
	[TP_PERF_FORK] = on_create,
	[TP_PERF_EXIT] = on_perf_exit,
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

/* Where a thread's last switch may be missing, its open interval must not count as it stands. */
static void doubt_open_intervals(struct translator *translator, struct tracepoint *tp)
{
	bool arrivals = survey_uses(translator->survey, TP_PERF_IN);

	map_each(struct task, task, &translator->tasks.by_tid) {
		tp->tid = task->tid;
		/* It has more likely ended than run all along. A second arrival undoes the first.
		 */
		if (arrivals && task->state == STATE_RUNNING && !translator->survey->perf_exits)
			on_perf_in(translator, tp);
		if (!arrivals && task->traced)
			holes_forget(translator, task, tp->time_ns, HOLE_KNOWN);
	}
}

void translate_end(struct translator *translator, u64 time_ns)
{
	struct tracepoint tp = tracepoint_blank(TP_PERF_IN);

	tp.time_ns = time_ns;
	if (translator->survey->scope == SCOPE_PER_TASK ||
	    survey_uses(translator->survey, TP_PERF_IN))
		doubt_open_intervals(translator, &tp);
	holes_check_end(translator, time_ns);
	emit(translator, EV_CLOCK, &tp, TID_NONE);
}
