#include "import/tasks.h"

void tasks_free(struct tasks *tasks)
{
	vec_free(&tasks->events);
	map_free(&tasks->by_tid);
}

void tasks_reset(struct task *task)
{
	*task = (struct task){
		.tid = task->tid, .parent_tid = TID_NONE, .cpu = CPU_NONE, .queue_cpu = CPU_NONE
	};
}

struct task *tasks_fetch(struct tasks *tasks, u32 tid)
{
	struct task *task = map_slot(&tasks->by_tid, tid, sizeof(*task));

	if (!task->tid) {
		task->tid = tid;
		tasks_reset(task);
	}
	tasks->cache[tid % TASK_CACHE_SIZE] = task;
	return task;
}

static void send_name(struct tasks *tasks, struct task *task, u64 time_ns)
{
	struct event *event = tasks_emit(tasks, EV_NAME, time_ns, task->tid, CPU_NONE);

	event->flags = task->traced ? 0 : EVF_UNTRACED;
	event->name.pid = task->pid;
	memcpy(event->name.comm, task->comm, COMM_SIZE);
	task->announced = task->present = true;
}

void tasks_send_name(struct tasks *tasks, struct task *task, u64 time_ns)
{
	struct task *leader = task->pid ? map_find(&tasks->by_tid, task->pid) : NULL;

	/* A process is known by its first thread's name, even if that thread never runs. */
	if (leader && leader != task && !leader->present && !leader->unborn && leader->comm[0])
		send_name(tasks, leader, time_ns);
	send_name(tasks, task, time_ns);
}
