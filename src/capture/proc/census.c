#include "capture/proc/census.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { MAX_DEPTH = 256 };

u32 claims_inherited(u32 claims, bool new_process)
{
	u32 kept = CLAIM_TREE | CLAIM_CGROUP | CLAIM_NAMEABLE;

	return claims & (new_process ? kept : kept | CLAIM_PROCESS | CLAIM_PROCESS_NAME);
}

u32 claims_of_process(const struct selection *selection, u32 pid)
{
	u32 claims = selection->all ? CLAIM_TREE : 0;

	if (pid == selection->command_pid)
		claims |= selection->globs.len ? CLAIM_NAMEABLE : CLAIM_TREE;
	else if (!selection->command_pid && selection->globs.len)
		claims |= CLAIM_NAMEABLE;
	vec_each(listed, &selection->pids)
		if (*listed == pid)
			claims |= selection->no_children ? CLAIM_PROCESS : CLAIM_TREE;
	return claims;
}

bool selection_matches_name(const struct selection *selection, const char *comm)
{
	vec_each(glob, &selection->globs)
		if (glob_match(glob, comm))
			return true;
	return false;
}

static bool follows_children(const struct selection *selection)
{
	return !selection->all &&
	       (selection->command_pid || (selection->pids.len && !selection->no_children));
}

static struct census_process *add_process(struct census *census, u32 pid, u32 claims)
{
	struct census_process *process = map_slot(&census->processes, pid, sizeof(*process));

	*process = (struct census_process){
		.pid = pid, .claims = claims, .found_ns = clock_now_ns(), .scan = census->scans
	};
	return process;
}

/* A process that was not there at the last scan. Its parent may be as new. */
static struct census_process *add_newcomer(struct census *census, u32 pid, int depth)
{
	const struct selection *selection = census->selection;
	u32 claims = claims_of_process(selection, TID_NONE);
	struct task_stat stat = { 0 };

	if (follows_children(selection) && task_read_stat((struct task_id){ pid, pid }, &stat)) {
		struct census_process *parent = map_find(&census->processes, stat.ppid);

		if (!parent && stat.ppid && depth < MAX_DEPTH)
			parent = add_newcomer(census, stat.ppid, depth + 1);
		if (census->adopts_orphans && stat.ppid == (u32)getpid())
			claims |= claims_of_process(selection, selection->command_pid);
		else if (parent)
			claims |= claims_inherited(parent->claims, true);
	}

	struct census_process *process = add_process(census, pid, claims);

	process->ppid = stat.ppid;
	return process;
}

/* A reused pid gets a new inode, but so may a process whose old one was dropped from the cache. */
static bool is_replaced(const struct census_process *process, u64 inode)
{
	struct task_stat stat;

	return process->inode && process->inode != inode &&
	       task_read_stat((struct task_id){ process->pid, process->pid }, &stat) &&
	       task_born_ns(&stat) > process->found_ns;
}

static void list_processes(struct census *census)
{
	AUTO_VEC u64_vec inodes = { 0 };

	procfs_list("/proc", &census->ids, &inodes);
	for (size_t i = 0; i < inodes.len; i++) {
		u32 pid = census->ids.at[i];
		struct census_process *process = map_find(&census->processes, pid);

		if (census->scans == 1)
			process =
				add_process(census, pid, claims_of_process(census->selection, pid));
		else if (!process || is_replaced(process, inodes.at[i]))
			process = add_newcomer(census, pid, 0);
		process->inode = inodes.at[i];
		process->scan = census->scans;
	}
	map_each(struct census_process, process, &census->processes)
		if (process->scan != census->scans)
			map_remove(&census->processes, process);
}

static bool has_matching_name(const struct census *census, struct task_id id)
{
	char comm[COMM_SIZE];

	return task_read_comm(id, comm) && selection_matches_name(census->selection, comm);
}

static struct error *offer_process(struct census *census, const struct census_process *process)
{
	u32 claims = process->claims;
	char path[32];

	if (claims == CLAIM_NAMEABLE &&
	    has_matching_name(census, (struct task_id){ process->pid, process->pid }))
		claims |= CLAIM_PROCESS_NAME;
	snprintf(path, sizeof(path), "/proc/%u/task", process->pid);
	procfs_list(path, &census->ids, NULL);
	vec_each(tid, &census->ids) {
		struct task_id id = { process->pid, *tid };

		if (claims_select(claims))
			TRY(census->offer(census, id, claims));
		else if (id.tid != id.pid && has_matching_name(census, id))
			TRY(census->offer(census, id, claims | CLAIM_NAME));
	}
	return NULL;
}

static struct error *offer_cgroup_members(struct census *census, const char *directory)
{
	AUTO_FREE char *v2 = xasprintf("%s/cgroup.threads", directory);
	AUTO_FREE char *v1 = xasprintf("%s/tasks", directory);
	AUTO_FCLOSE FILE *members = fopen(access(v2, F_OK) ? v1 : v2, "re");

	/* Threads of another pid namespace are listed as 0. The client looks up the pid. */
	for (u32 tid; members && fscanf(members, "%u", &tid) == 1;)
		if (tid)
			TRY(census->offer(census, (struct task_id){ 0, tid }, CLAIM_CGROUP));
	return NULL;
}

static struct error *offer_cgroup(struct census *census, const char *directory, int depth)
{
	struct error *error = offer_cgroup_members(census, directory);
	DIR *listing = depth < MAX_DEPTH ? opendir(directory) : NULL;

	for (struct dirent *entry; listing && !error && (entry = readdir(listing));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		AUTO_FREE char *child = xasprintf("%s/%s", directory, entry->d_name);

		error = offer_cgroup(census, child, depth + 1);
	}
	if (listing)
		closedir(listing);
	return error;
}

/*
 * Whether no task can have been born since the last walk. A pid is taken before its task shows in
 * /proc, so it must have stood still for two scans; and containers may fake it, so not for long.
 */
static bool nothing_was_born(struct census *census)
{
	char text[128];

	file_read(text, sizeof(text), "/proc/loadavg");

	const char *last_field = strrchr(text, ' ');
	u32 newest = last_field ? (u32)strtoul(last_field, NULL, 10) : 0;
	bool still = newest && newest == census->newest_pids[0] && newest == census->newest_pids[1];

	census->newest_pids[1] = census->newest_pids[0];
	census->newest_pids[0] = newest;
	return still && clock_now_ns() < census->walked_ns + 5 * NS_PER_S;
}

static struct error *walk_processes(struct census *census)
{
	const struct selection *selection = census->selection;

	census->walked_ns = clock_now_ns();
	if (selection->all || selection->globs.len || follows_children(selection))
		list_processes(census);
	else if (census->scans == 1)
		vec_each(pid, &selection->pids)
			add_process(census, *pid, CLAIM_PROCESS);
	map_each(struct census_process, process, &census->processes)
		if (process->claims)
			TRY(offer_process(census, process));
	return NULL;
}

struct error *census_scan(struct census *census)
{
	const struct selection *selection = census->selection;

	if (!census->scans++)
		vec_each(tid, &selection->tids)
			TRY(census->offer(census, (struct task_id){ 0, *tid }, CLAIM_THREAD));
	if (selection->globs.len || !nothing_was_born(census))
		TRY(walk_processes(census));
	vec_each(directory, &selection->cgroups)
		TRY(offer_cgroup(census, *directory, 0));
	return NULL;
}

void census_deinit(struct census *census)
{
	map_free(&census->processes);
	vec_free(&census->ids);
}

struct error *census_check_found(const struct census *census, size_t threads)
{
	const struct selection *selection = census->selection;

	if (threads || selection->all || selection->command_pid || selection->globs.len ||
	    selection->cgroups.len)
		return NULL;
	if (selection->pids.len)
		return error_new("process %u has ended; give the pid of a running one",
				 selection->pids.at[0]);
	if (selection->tids.len)
		return error_new("thread %u has ended; give the id of a running one",
				 selection->tids.at[0]);
	return NULL;
}
