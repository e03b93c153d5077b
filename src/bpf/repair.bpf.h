/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tracepoints can be skipped without any loss being reported. A thread's own counters never are. */
#pragma once

#include "bpf/task.bpf.h"

CORE_INLINE bool has_repairs(void)
{
	return has_run_queues() && HAS_FIELD(task_struct, sched_info);
}

CORE_INLINE u64 task_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* The kernel adds a wait to run_delay only when it ends; `clock_ns` is a run queue's now. */
CORE_INLINE u64 task_run_delay_ns(struct task_struct *task, u64 clock_ns)
{
	u64 queued_ns = task->sched_info.last_queued;

	return task->sched_info.run_delay + (queued_ns ? sub_or_zero(clock_ns, queued_ns) : 0);
}

CORE_INLINE void repair_remember(struct slot *slot, struct task_struct *task)
{
	slot->switches = task_switches(task);
	slot->voluntary = task->nvcsw;
	slot->exec_ns = task->se.sum_exec_runtime;
	if (has_repairs())
		slot->run_delay_ns = task->sched_info.run_delay;
}

/*
 * What happened since the slot last saw the thread, which is in `state` now. `leaving` is the state
 * of a switch-out that the counters already include, or STATE_UNKNOWN.
 */
CORE_INLINE void repair_measure(struct repair *repair, const struct slot *slot,
				struct task_struct *task, u8 state, u8 leaving)
{
	u64 clock_ns = run_queue_clock();
	u64 unseen = sub_or_zero(task_switches(task) - slot->switches, leaving != STATE_UNKNOWN);
	u64 voluntary = sub_or_zero(task->nvcsw - slot->voluntary, leaving >= STATE_SLEEP);

	unseen = min_u64(unseen, 0xffff);
	repair->running_ns = sub_or_zero(task_exec_ns(task, clock_ns), slot->exec_ns);
	repair->runnable_ns =
		has_repairs() ? sub_or_zero(task_run_delay_ns(task, clock_ns), slot->run_delay_ns)
			      : UNKNOWN_NS;
	repair->voluntary = min_u64(voluntary, unseen);
	repair->involuntary = unseen - repair->voluntary;
	repair->state = state;
}
