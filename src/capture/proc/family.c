#include "capture/proc/family.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* With the threads that have ended; 0 if the process is gone. */
static u64 process_cpu_ns(u32 pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
		return 0;
	return (u64)used.tv_sec * NS_PER_S + (u64)used.tv_nsec;
}

static u64 timeval_ns(struct timeval time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_usec * NS_PER_US;
}

/* What a zombie child of ours and all that it reaped have used; 0 if it is no such thing. */
static u64 zombie_cpu_ns(u32 pid, int options)
{
	siginfo_t ended = { 0 };
	struct rusage used = { 0 };

	/* The C library's waitid hides the last argument. */
	if (syscall(SYS_waitid, P_PID, pid, &ended, WEXITED | WNOHANG | options, &used) ||
	    !ended.si_pid)
		return 0;
	return timeval_ns(used.ru_utime) + timeval_ns(used.ru_stime);
}

static u64 tree_cpu_ns(u32 pid)
{
	u64 used_ns = zombie_cpu_ns(pid, WNOWAIT);
	struct task_stat stat;

	if (used_ns || !task_read_stat((struct task_id){ pid, pid }, &stat))
		return used_ns;
	return process_cpu_ns(pid) + stat.children_cpu_ns;
}

void family_start(struct family *family, struct census *census)
{
	const struct selection *selection = family->selection = census->selection;

	if (selection->command_pid) {
		census->adopts_orphans = !prctl(PR_SET_CHILD_SUBREAPER, 1);
		family->is_tree = !selection->all && !selection->globs.len &&
				  !selection->pids.len && !selection->tids.len &&
				  !selection->cgroups.len;
		family->before_ns = process_cpu_ns(selection->command_pid);
		return;
	}
	vec_each(pid, &selection->pids) {
		vec_push(&family->named_ns, process_cpu_ns(*pid));
		family->before_ns += family->named_ns.at[family->named_ns.len - 1];
	}
}

void family_deinit(struct family *family)
{
	vec_free(&family->named_ns);
}

bool family_covers(const struct family *family, u32 pid)
{
	for (size_t i = 0; i < family->named_ns.len; i++)
		if (family->selection->pids.at[i] == pid)
			return true;
	return family->is_tree;
}

static void reap_orphans(struct family *family, const struct census *census)
{
	siginfo_t ended = { 0 };

	if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) || !ended.si_pid)
		return;
	map_each(struct census_process, process, &census->processes)
		if (process->claims && process->ppid)
			family->orphans_ns += zombie_cpu_ns(process->pid, 0);
}

void family_poll(struct family *family, const struct census *census)
{
	if (census->adopts_orphans)
		reap_orphans(family, census);
	for (size_t i = 0; i < family->named_ns.len; i++)
		family->named_ns.at[i] = max_u64(family->named_ns.at[i],
						 process_cpu_ns(family->selection->pids.at[i]));
}

u64 family_cpu_ns(const struct family *family, const struct census *census)
{
	u64 used_ns = family->orphans_ns;

	if (!family->is_tree && !family->named_ns.len)
		return UNKNOWN_NS;
	vec_each(named_ns, &family->named_ns)
		used_ns += *named_ns;
	map_each(struct census_process, process, &census->processes)
		if (family->is_tree && process->claims)
			used_ns += tree_cpu_ns(process->pid);
	return sub_or_zero(used_ns, family->before_ns);
}
