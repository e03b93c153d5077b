/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Why a thread is moved, and whose CPU it waits for. */
#pragma once

#include "bpf/output.bpf.h"

CORE_INLINE u8 migration_cause(struct task_struct *task, struct task_struct *current, u32 from_cpu)
{
	if (task->migration_pending ||
	    (from_cpu < 64 && !(task->cpus_mask.bits[0] >> from_cpu & 1)))
		return CAUSE_AFFINITY;
	if (task_raw_state(task) == TASK_WAKING)
		return CAUSE_WAKEUP;
	if (!has_run_queues())
		return CAUSE_UNKNOWN;
	/* Only the stopper thread can move a task that was running. */
	if (task_rq(current)->stop->pid != current->pid || task_rq(task)->active_balance)
		return CAUSE_BALANCE;
	if (BPF_CORE_READ_BITFIELD(task, in_execve))
		return CAUSE_EXEC;
	if (task->prio < FIRST_NORMAL_PRIO)
		return CAUSE_BALANCE;
	if (HAS_FIELD(task_struct, numa_preferred_nid) && task->numa_preferred_nid >= 0)
		return CAUSE_NUMA;
	return CAUSE_UNKNOWN;
}

/* With everything selected, every switch is sent anyway. */
CORE_INLINE bool wants_cpu_owners(void)
{
	return SENDS(causes) && !setup.all;
}

/*
 * A CPU's switches are all sent while it has waiters. A wakeup can race with a switch, so each has
 * a mark of its own in the slot: at worst a thread is counted for too long.
 */
CORE_INLINE void waiter_add(u16 *mark, u32 cpu)
{
	struct event_ring *ring = wants_cpu_owners() && !*mark ? ring_of(cpu) : NULL;

	if (!ring)
		return;
	__sync_fetch_and_add(&ring->waiters, 1);
	*mark = cpu + 1;
}

CORE_INLINE void waiter_remove(u16 *mark)
{
	struct event_ring *ring = wants_cpu_owners() && *mark ? ring_of(*mark - 1) : NULL;

	if (!ring)
		return;
	*mark = 0;
	__sync_fetch_and_add(&ring->waiters, -1);
}

/* The same in the scheduler of the CPU that `own` belongs to, where no atomic operation is needed.
 */
CORE_INLINE void waiter_add_here(u16 *mark, struct event_ring *own, u32 cpu)
{
	if (!wants_cpu_owners() || !own || *mark)
		return;
	own->own_waiters++;
	*mark = cpu + 1;
}

CORE_INLINE void waiter_remove_here(u16 *mark, struct event_ring *own, u32 cpu)
{
	if (!wants_cpu_owners() || !own || *mark != cpu + 1) {
		waiter_remove(mark);
		return;
	}
	*mark = 0;
	own->own_waiters--;
}

CORE_INLINE void waiter_move(u16 *mark, u32 cpu)
{
	if (!*mark)
		return;
	waiter_remove(mark);
	waiter_add(mark, cpu);
}
