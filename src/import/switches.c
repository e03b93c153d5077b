/* Translates sched_switch and perf's switch records. */
#include "import/handlers.h"
#include "import/holes.h"
#include "import/wakers.h"

static inline void switch_out(struct task *task, const struct tracepoint *tp, enum state state)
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

static inline void switch_in(struct task *task, const struct tracepoint *tp)
{
	task->state = STATE_RUNNING;
	task->since_ns = tp->time_ns;
	task->cpu = task->queue_cpu = tp->cpu;
	task->woken = task->woken_running = task->exited = false;
}

CORE_INLINE void emit_switch(struct translator *translator, const struct tracepoint *tp,
			     struct task *prev, struct task *next, enum state state)
{
	struct cpu_context *cpu = cpu_of(translator, tp->cpu);

	if (tp->tid != TID_NONE && tp->other_tid != TID_NONE)
		holes_check_switch(translator, tp, cpu, prev, next);

	struct event *event = emit(translator, EV_SWITCH, tp, tp->tid);

	event->flags = (prev && !prev->traced ? EVF_UNTRACED : 0) |
		       (next && !next->traced ? EVF_NEXT_UNTRACED : 0);
	event->sw.next_tid = tp->other_tid;
	event->sw.stack = tp->stack;
	event->sw.prio = prio_of(tp->prio);
	event->sw.next_prio = prio_of(tp->other_prio);
	event->sw.state = tp->tid == TID_IDLE ? STATE_PREEMPTED : state;
	if (prev)
		switch_out(prev, tp, state);
	if (next)
		switch_in(next, tp);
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
void translate_blocked_reason(struct translator *translator, const struct tracepoint *tp)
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

void translate_switch(struct translator *translator, const struct tracepoint *tp)
{
	struct survey *survey = translator->survey;
	enum state state = states_decode(survey->encoding, tp);
	struct task *prev = announced_task(
		translator, tp, tp->tid, tp->comm, tp->current == tp->tid ? tp->current_pid : 0,
		survey->scope == SCOPE_PER_TASK ||
			is_bystander(survey, tp->other_tid, tp->other_comm));

	if (tp->cpu < survey->unrecorded_cpus.len)
		survey->unrecorded_cpus.at[tp->cpu] = false;
	survey->unreliable_tids |= tp->current != tp->tid && tp->current != TID_NONE;
	if (prev) {
		prev->uninterruptible = state == STATE_UNINTERRUPTIBLE;
		prev->left_user_mode = survey->marks_preemption && tp->value == 0;
	}
	if (survey_uses(survey, TP_PERF_IN)) {
		struct tracepoint half = *tp;

		half.other_tid = TID_NONE;
		emit_switch(translator, &half, prev, NULL, state);
		return;
	}
	emit_switch(translator, tp, prev,
		    announced_task(translator, tp, tp->other_tid, tp->other_comm, 0,
				   is_bystander(survey, tp->tid, tp->comm)),
		    state);
	if (prev && (prev->in_iowait || prev->caller)) {
		if (prev->uninterruptible)
			describe_block(translator, tp, prev);
		prev->in_iowait = false;
		prev->caller = 0;
	}
}

void translate_switch_in(struct translator *translator, const struct tracepoint *tp)
{
	emit_switch(translator, tp, NULL,
		    announced_task(translator, tp, tp->other_tid, tp->other_comm, 0, false),
		    STATE_UNKNOWN);
}

void translate_perf_in(struct translator *translator, const struct tracepoint *tp)
{
	struct tracepoint half = *tp;

	half.tid = TID_NONE;
	half.other_tid = tp->tid;
	if (tid_is_thread(tp->tid))
		emit_switch(translator, &half, NULL,
			    announced_task(translator, tp, tp->tid, tp->comm, tp->pid, true),
			    STATE_UNKNOWN);
}

void translate_perf_out(struct translator *translator, const struct tracepoint *tp)
{
	struct tracepoint whole = *tp;
	enum state state = tp->value					      ? STATE_PREEMPTED
			   : translator->survey->features & FEATURE_PREEMPTED ? STATE_BLOCKED
									      : STATE_UNKNOWN;

	/* A thread gives up its tid before its last switch, unless it is its process's first. */
	if (tp->tid == TID_NONE)
		whole.tid = cpu_of(translator, tp->cpu)->current;

	struct task *prev = announced_task(translator, tp, whole.tid, tp->comm, tp->pid, true);

	if (prev &&
	    (tp->tid == TID_NONE || (prev->exiting && !tp->value && prev->pid == prev->tid)))
		state = STATE_DEAD;

	struct task before = prev ? *prev : (struct task){};

	emit_switch(translator, &whole, prev,
		    announced_task(translator, tp, tp->other_tid, NULL, 0, true), state);
	/* An exiting thread can block once more, and no later record would name it. */
	if (prev && state == STATE_DEAD) {
		tasks_learn(prev, before.comm, before.pid);
		prev->exiting = true;
	}
}

void translate_perf_exit(struct translator *translator, const struct tracepoint *tp)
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

/* Makes each open interval unknown where the switch that ends it could be missing. */
void translator_forget_open(struct translator *translator, struct tracepoint *tp)
{
	bool has_switch_ins = survey_uses(translator->survey, TP_PERF_IN);

	map_each(struct task, task, &translator->tasks.by_tid) {
		tp->tid = task->tid;
		/* It may have exited unseen. A second switch-in makes its last slice unknown.
		 */
		if (has_switch_ins && task->state == STATE_RUNNING &&
		    !translator->survey->perf_exits)
			translate_perf_in(translator, tp);
		if (!has_switch_ins && task->traced)
			holes_forget(translator, task, tp->time_ns, HOLE_KNOWN);
	}
}
