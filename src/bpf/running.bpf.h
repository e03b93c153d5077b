/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a thread's running time consists of. Only steal costs anything at a switch, and only with
 * --irq. */
#pragma once

#include "bpf/task.bpf.h"

CORE_INLINE bool measures_steal(void)
{
	return SENDS(irqs) && has_run_queues() && HAS_FIELD(rq, prev_steal_time_rq);
}

CORE_INLINE u64 stolen_from_cpu_ns(struct task_struct *task)
{
	return task_rq(task)->prev_steal_time_rq;
}

CORE_INLINE u64 stolen_from_slice_ns(const struct slot *slot, struct task_struct *task)
{
	return sub_or_zero(stolen_from_cpu_ns(task), slot->steal_mark_ns);
}

CORE_INLINE void split_start(struct slot *slot, struct task_struct *task, u8 state)
{
	slot->user_mark_ns = task->utime;
	slot->system_mark_ns = task->stime;
	slot->steal_ns = 0;
	slot->steal_mark_ns =
		measures_steal() && state == STATE_RUNNING ? stolen_from_cpu_ns(task) : NEVER;
}

CORE_INLINE void split_read(struct cpu_split *split, const struct slot *slot,
			    struct task_struct *task)
{
	split->user_ns = task->utime - slot->user_mark_ns;
	split->system_ns = task->stime - slot->system_mark_ns;
	split->steal_ns =
		measures_steal() ? slot->steal_ns + stolen_from_slice_ns(slot, task) : UNKNOWN_NS;
}

/* The kernel counts steal by CPU. A thread's share is what was added while it held that CPU. */
SEC("tp_btf/sched_switch")
int timed_switch(u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];

	if (!measures_steal())
		return 0;

	struct slot *slot = traced(prev);

	if (slot && now() >= control.window.from_ns)
		slot->steal_ns += stolen_from_slice_ns(slot, prev);
	if (slot)
		slot->steal_mark_ns = NEVER;
	slot = traced(next);
	if (slot && now() <= control.window.to_ns)
		slot->steal_mark_ns = stolen_from_cpu_ns(next);
	return 0;
}
