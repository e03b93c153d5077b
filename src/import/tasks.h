/* What a translation knows of each tid, and what it has told the sink about it. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "base/vec.h"
#include "core/event.h"

struct task {
	u32 tid;
	u32 pid;
	char comm[COMM_SIZE];
	u32 parent_tid;
	u64 since_ns;	/* when it entered its state; 0 if unknown */
	u64 moved_ns;	/* its last migration */
	u32 caller;	/* of a sched_blocked_reason that came before its switch */
	u16 cpu;	/* where it last arrived */
	u16 queue_cpu;	/* where it waits, or last ran */
	u8 state;	/* after its last switch or wakeup */
	bool announced; /* the sink has this name and pid */
	bool present;	/* the sink has heard of this life */
	bool traced;
	bool unborn;	      /* created, but not yet queued */
	bool exiting;	      /* perf has recorded its exit */
	bool exited;	      /* the last thread with this tid has had its final switch */
	bool woken;	      /* since it last arrived */
	bool enqueued;	      /* sched_wakeup has followed that sched_waking */
	bool woken_running;   /* that wakeup came before it left the CPU */
	bool left_user_mode;  /* it was preempted outside the kernel */
	bool uninterruptible; /* it last left in state D */
	bool in_iowait;	      /* as `caller` */
	bool woken_by_irqs;   /* at least once */
};

#define TASK_CACHE_SIZE 4096

/* A zeroed one is empty. */
struct tasks {
	VEC(struct event) events; /* the translation's output */
	struct map by_tid;
	struct task *cache[TASK_CACHE_SIZE];
};

void tasks_free(struct tasks *tasks);
RETURNS_NONNULL struct task *tasks_fetch(struct tasks *tasks, u32 tid);
void tasks_send_name(struct tasks *tasks, struct task *task, u64 time_ns);
/* Starts the task's record afresh, for the next thread to have its tid. */
void tasks_reset(struct task *task);

/* NULL for an id that names no thread. */
static inline struct task *tasks_get(struct tasks *tasks, u32 tid)
{
	struct task *task = tasks->cache[tid % TASK_CACHE_SIZE];

	if (!tid_is_thread(tid))
		return NULL;
	return task && task->tid == tid ? task : tasks_fetch(tasks, tid);
}

/* Appends an event, whose payload is zero, for the caller to fill in. */
static inline struct event *tasks_emit(struct tasks *tasks, enum event_kind kind, u64 time_ns,
				       u32 tid, u16 cpu)
{
	vec_reserve(&tasks->events, tasks->events.len + 1);

	struct event *event = &tasks->events.at[tasks->events.len++];

	*event = (struct event){
		.time_ns = time_ns, .tid = tid, .cpu = cpu, .kind = kind, .words = {}
	};
	return event;
}

/* Takes a name (padded with NULs) and a pid, where they are known. */
static inline void tasks_learn(struct task *task, const char *comm, u32 pid)
{
	if (comm && comm[0] && memcmp(task->comm, comm, COMM_SIZE) != 0) {
		memcpy(task->comm, comm, COMM_SIZE);
		task->announced = false;
	}
	if (pid != task->pid && tid_is_thread(pid)) {
		task->pid = pid;
		task->announced = false;
	}
}

/* Call it before an event that mentions the task. */
static inline void tasks_announce(struct tasks *tasks, struct task *task, u64 time_ns)
{
	if (!task->announced)
		tasks_send_name(tasks, task, time_ns);
}
