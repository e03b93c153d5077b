/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Why a thread blocks, who wakes it, who moves it, and whose CPU it waits for. */
#pragma once

#include "bpf/output.bpf.h"
#include "core/reason.h"

enum { IN_TIMER = 0x10000, IN_IPI = 0x10001 };

CORE_INLINE u8 reason_of_descriptor(struct task_struct *task, u32 fd, bool writing)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd >= table->max_fds)
		return REASON_OTHER;
	bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
	return file ? reason_of_file(BPF_CORE_READ(file, f_inode, i_mode), writing) : REASON_OTHER;
}

/*
 * From the system call that it is in, which costs no unwinding. `block` is its last one, and gets
 * this one's call. With `brief`, it has not run for long enough since to have replaced a
 * descriptor.
 */
CORE_INLINE u8 block_reason(struct task_struct *task, u8 state, struct block *block, bool brief)
{
	if (state == STATE_STOPPED)
		return REASON_STOPPED;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return state == STATE_IOWAIT ? REASON_DISK : REASON_KERNEL_WORK;

	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
#ifdef __TARGET_ARCH_x86
	s64 number = (s64)regs->orig_ax;
	bool compat = task->thread_info.status & 0x2; /* TS_COMPAT */
	u64 argument = regs->di;
#else
	s64 number = regs->syscallno;
	bool compat = task->thread_info.flags & BIT(22); /* TIF_32BIT */
	u64 argument = regs->orig_x0;
#endif
	bool again = brief && block->reason && block->call == number && block->argument == argument;

	block->call = number;
	block->argument = argument;
	if (number < 0)
		return REASON_PAGE_FAULT;

	u8 reason = compat || number >= MAX_SYSCALLS
			    ? REASON_OTHER
			    : setup.syscall_reasons[number & (MAX_SYSCALLS - 1)];

	if (reason >= SYSCALL_READS)
		reason = again ? block->reason
			       : reason_of_descriptor(task, argument, reason == SYSCALL_WRITES);
	return reason == REASON_OTHER && state == STATE_IOWAIT ? REASON_DISK : reason;
}

/*
 * In an interrupt the current task is a bystander. The interrupt tracepoints tell when that is: the
 * preempt count would too, but its place and layout keep changing.
 */
CORE_INLINE struct waker find_waker(struct event_ring *ring, struct task_struct *current,
				    u64 now_ns)
{
	u32 hardirq = ring->hardirq,
	    softirq = ring->softirq_pid == (u32)current->pid ? ring->softirq : 0;

	if (hardirq == IN_TIMER ||
	    (!hardirq && (softirq == TIMER_SOFTIRQ + 1 || softirq == HRTIMER_SOFTIRQ + 1)))
		return (struct waker){ TID_NONE, IRQ_NONE, WAKER_TIMER };
	if (hardirq)
		return (struct waker){ TID_NONE, hardirq == IN_IPI ? IRQ_NONE : hardirq - 1,
				       WAKER_HARDIRQ };
	if (softirq)
		return (struct waker){ TID_NONE, softirq - 1, WAKER_SOFTIRQ };
	if (!current->pid)
		return (struct waker){ TID_NONE, IRQ_NONE, WAKER_HARDIRQ };

	if (ring->tid && ring->kernel_pid == (u32)current->pid)
		return (struct waker){ ring->tid, IRQ_NONE, WAKER_THREAD };

	struct slot *slot = traced(current);

	return (struct waker){ slot ? slot->tid : introduce(current, now_ns), IRQ_NONE,
			       WAKER_THREAD };
}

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
	if (task->prio < 100)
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
