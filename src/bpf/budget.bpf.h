/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What holds back the threads that no quota binds. A deadline thread waits for its own runtime to
 * be replenished. Real-time threads are stopped together, by their queue's limit or, from 6.12, by
 * the server that gives ordinary threads a turn.
 */
#pragma once

#include "bpf/task.bpf.h"

CORE_INLINE bool quota_binds(struct task_struct *task)
{
	return LIKELY(task->prio >= FIRST_NORMAL_PRIO) &&
	       !(HAS_FIELD(task_struct, scx) && task->policy == SCHED_EXT);
}

/* Whether a real-time thread is held back. If it is `queued`, its CPU has chosen what to run. */
CORE_INLINE bool realtime_is_throttled(struct task_struct *task, bool queued)
{
	struct rq *rq = task_rq(task);

	if (task->prio < 0 || task->prio >= FIRST_NORMAL_PRIO)
		return false;
	if (queued && rq->curr->prio >= FIRST_NORMAL_PRIO)
		return true;
	if (HAS_FIELD(task_struct, dl_server) && rq->curr->dl_server)
		return true;
	if (!HAS_FIELD(rt_rq, rt_throttled))
		return false;
	return HAS_FIELD(task_struct, rt.rt_rq) ? task->rt.rt_rq->rt_throttled
						: rq->rt.rt_throttled;
}

/* The timer that replenishes the runtime keeps its time after it has fired. */
CORE_INLINE u64 deadline_throttled_ns(struct task_struct *task, u64 since_ns, u64 now_ns)
{
	u64 until_ns = task->dl.dl_timer.node.expires + setup.clock_offset_ns;

	if (until_ns > now_ns && !BPF_CORE_READ_BITFIELD(task, dl.dl_throttled))
		return 0;
	return sub_or_zero(min_u64(until_ns, now_ns), since_ns);
}

/* If another real-time thread is running, the throttling had ended when that got the CPU. */
CORE_INLINE u64 realtime_throttled_ns(u64 since_ns, u64 now_ns)
{
	struct task_struct *current = bpf_get_current_task_btf();
	u64 after_ns = 0;

	if (current->prio < FIRST_NORMAL_PRIO && HAS_FIELD(task_struct, sched_info))
		after_ns = sub_or_zero(run_queue_clock(), current->sched_info.last_arrival);
	return sub_or_zero(now_ns, since_ns + after_ns);
}

/* The throttled part of a wait since `mark`. */
COLD u64 budget_throttled_ns(const struct throttle_mark *mark, struct task_struct *task, u64 now_ns)
{
	if (task->prio < 0)
		return deadline_throttled_ns(task, mark->time_ns, now_ns);
	return mark->open_since_ns ? realtime_throttled_ns(mark->time_ns, now_ns) : 0;
}
