#include "model/names.h"

#include <sched.h>

#define NAME_OF(names, index) \
	((size_t)(index) < ARRAY_SIZE(names) && (names)[index] ? (names)[index] : "unknown")

const char *state_name(enum state state)
{
	static const char *const names[] = {
		[STATE_RUNNING] = "running",
		[STATE_WAKEUP] = "wakeup",
		[STATE_PREEMPTED] = "preempted",
		[STATE_THROTTLED] = "throttled",
		[STATE_RUNNABLE] = "runnable",
		[STATE_SLEEP] = "sleep",
		[STATE_UNINTERRUPTIBLE] = "uninterruptible",
		[STATE_IOWAIT] = "iowait",
		[STATE_STOPPED] = "stopped",
		[STATE_BLOCKED] = "blocked",
		[STATE_DEAD] = "dead",
	};

	return NAME_OF(names, state);
}

const char *reason_name(enum reason reason)
{
	static const char *const names[] = {
		[REASON_OTHER] = "other system call",
		[REASON_FUTEX] = "futex",
		[REASON_TIMED_SLEEP] = "timed sleep",
		[REASON_POLL] = "poll",
		[REASON_PIPE_EMPTY] = "pipe empty",
		[REASON_PIPE_FULL] = "pipe full",
		[REASON_SOCKET] = "socket",
		[REASON_DISK] = "disk",
		[REASON_FSYNC] = "fsync",
		[REASON_PAGE_FAULT] = "page fault",
		[REASON_CHILD] = "child",
		[REASON_SIGNAL] = "signal",
		[REASON_DEVICE] = "terminal or device",
		[REASON_EVENT_FD] = "event descriptor",
		[REASON_FILE_LOCK] = "file lock",
		[REASON_IPC] = "IPC",
		[REASON_KERNEL_WORK] = "kernel work",
		[REASON_STOPPED] = "stopped",
		[REASON_MEMORY] = "memory",
		[REASON_FROZEN] = "frozen",
		[REASON_IO_URING] = "io_uring",
		[REASON_RECLAIM] = "reclaim",
		[REASON_DIRTY_PAGES] = "dirty pages",
	};

	return NAME_OF(names, reason);
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[] = {
		[WAKER_THREAD] = "thread",
		[WAKER_TIMER] = "timer",
		[WAKER_HARDIRQ] = "hardirq",
		[WAKER_SOFTIRQ] = "softirq",
	};

	return NAME_OF(names, kind);
}

const char *cause_name(enum migration_cause cause)
{
	static const char *const names[] = {
		[CAUSE_WAKEUP] = "wakeup",     [CAUSE_BALANCE] = "balance",
		[CAUSE_AFFINITY] = "affinity", [CAUSE_EXEC] = "exec",
		[CAUSE_NUMA] = "numa",
	};

	return NAME_OF(names, cause);
}

const char *softirq_name(u32 vector)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };

	return NAME_OF(names, vector);
}

struct label priority_name(u8 policy, s16 prio)
{
	if (policy == SCHED_IDLE)
		return text_label("idle policy");
	if (prio == PRIO_NONE)
		return text_label("%s", "");
	if (prio < 0)
		return text_label("deadline");
	if (prio < 100)
		return text_label("%s %d",
				  policy == SCHED_FIFO ? "FIFO"
				  : policy == SCHED_RR ? "RR"
						       : "real-time",
				  99 - prio);
	if (prio != 120)
		return text_label("%snice %d", policy == SCHED_BATCH ? "batch, " : "", prio - 120);
	return text_label("%s", policy == SCHED_BATCH ? "batch" : "");
}
