#include "capture/awaited.h"

#include <poll.h>

#include "capture/procfs/task.h"
#include "capture/targets.h"

void awaited_add_process(awaited_vec *all, u32 pid, int pidfd)
{
	vec_push(all, (struct awaited){ .id = pid, .is_process = true, .pidfd = pidfd });
}

void awaited_add_thread(awaited_vec *all, u32 tid, bool traced)
{
	u32 pid = traced && procfs_is_ours() ? task_pid_of(tid) : 0;

	vec_push(all, (struct awaited){ .id = tid,
					.pidfd = -1,
					.named_tid = tid,
					.leader = pid == tid ? 0 : pid });
}

void awaited_free(awaited_vec *all)
{
	vec_each(awaited, all)
		cleanup_fd(&awaited->pidfd);
	vec_free(all);
}

static bool has_exited(const struct awaited *awaited)
{
	return awaited->ended ||
	       (awaited->pidfd >= 0 &&
		poll(&(struct pollfd){ .fd = awaited->pidfd, .events = POLLIN }, 1, 0) > 0);
}

bool awaited_update(awaited_vec *all)
{
	bool vanished = false;

	vec_each(awaited, all) {
		if (!has_exited(awaited) &&
		    (awaited->pidfd >= 0 || !target_has_ended(awaited->id, awaited->is_process)))
			continue;
		if (!awaited->ended && awaited->leader &&
		    !target_has_ended(awaited->leader, true)) {
			awaited->id = awaited->leader;
			awaited->leader = 0;
			vanished = true;
			continue;
		}
		awaited->ended = true;
		cleanup_fd(&awaited->pidfd);
	}
	return vanished;
}

void awaited_observe(awaited_vec *all, const struct event *event)
{
	if (event->kind == EV_END ||
	    (event->kind == EV_SWITCH && event->sw.state == STATE_DEAD &&
	     !(event->flags & EVF_UNTRACED)) ||
	    (event->kind == EV_TOTALS && event->sample->state == STATE_DEAD))
		vec_each(awaited, all)
			awaited->ended |= !awaited->is_process && awaited->named_tid == event->tid;
}

bool awaited_have_ended(const awaited_vec *all)
{
	vec_each(awaited, all)
		if (!has_exited(awaited))
			return false;
	return all->len;
}
