#include "capture/proc/roster.h"

#include <string.h>
#include <unistd.h>

#include "capture/cgroup.h"
#include "capture/proc/blocked.h"
#include "capture/proc/ledger.h"

enum {
	/* A thread that did not run may have been woken or renamed: look at one poll in so many. */
	QUIET_POLLS = 8,
	CGROUP_POLLS = 4 * QUIET_POLLS,
	RESERVED_FILES = 128,
	/* Each open file holds a page of the kernel's memory. */
	MAX_OPEN_FILES = 16384,
};

struct watched {
	struct task_id id;
	int schedstat_fd; /* or -1 */
	u32 claims;
	u32 inner_tid;
	u64 serial;
	u64 listed_poll; /* when it was last found in a selected cgroup */
	u64 moves;	 /* changes of CPU from poll to poll */
	bool reported;
	bool ended; /* kept while it is a zombie, so as not to be found again */
	struct task_stat stat;
	struct attrs attrs;
	struct ledger ledger;
	struct block_sample block;
};

static void forget(struct roster *roster, struct watched *thread)
{
	roster->spare_files += thread->schedstat_fd >= 0;
	cleanup_fd(&thread->schedstat_fd);
	map_remove(&roster->threads, thread);
}

static u8 present_state(const struct watched *thread)
{
	if (thread->ended)
		return STATE_DEAD;
	if (thread->ledger.last.active)
		return thread->ledger.on_cpu ? STATE_RUNNING : STATE_RUNNABLE;
	return STATE_BLOCKED;
}

static struct error *report(struct roster *roster, struct watched *thread)
{
	struct thread_sample sample = {
		.serial = thread->serial,
		.identity = { .pid = thread->id.pid, .inner_tid = thread->inner_tid },
		.attrs = thread->attrs,
		.totals = thread->ledger.totals,
		.kernel_cpu_ns = thread->ledger.kernel_cpu_ns,
		.state = present_state(thread),
	};
	struct event event = {
		.time_ns = roster->poll.time_ns,
		.tid = thread->id.tid,
		.cpu = thread->stat.cpu,
		.kind = EV_TOTALS,
		.sample = &sample,
	};

	memcpy(sample.identity.comm, thread->stat.comm, COMM_SIZE);
	if (!thread->reported && !map_find(&roster->threads, thread->id.pid))
		TRY(task_send_process_name(thread->id.pid, event.time_ns, roster->poll.sink));
	thread->reported = true;
	TRY(sink_put(roster->poll.sink, &event));
	return block_flush(&thread->block, event.tid, event.time_ns, roster->poll.sink);
}

/* The thread is gone or selected no longer. Its window ends with the last poll that saw it. */
static struct error *drop(struct roster *roster, struct watched *thread)
{
	struct error *error = NULL;

	if (!thread->ended) {
		thread->ended = true;
		error = report(roster, thread);
	}
	forget(roster, thread);
	return error;
}

static bool read_times(const struct roster *roster, const struct watched *thread,
		       struct task_times *times)
{
	if (thread->schedstat_fd >= 0)
		return task_times_from(thread->schedstat_fd, times);
	return !roster->procfs.has_schedstat || task_read_times(thread->id, times);
}

/* Completes a reading whose times were just read. */
static bool read_rest(const struct roster *roster, struct watched *thread,
		      const struct task_stat *stat, struct reading *reading)
{
	if (!task_read_switches(&roster->procfs, thread->id, &reading->switches))
		return false;
	thread->moves += stat->cpu != thread->stat.cpu;
	if (!roster->procfs.has_sched)
		reading->switches.migrations = thread->moves;
	if (!roster->procfs.has_schedstat)
		reading->times.cpu_ns = stat->cpu_ns;
	reading->active = stat->letter == 'R';
	return true;
}

static void book(struct roster *roster, struct watched *thread, const struct reading *reading,
		 u64 length_ns)
{
	struct ledger *ledger = &thread->ledger;
	u64 cpu_before_ns = ledger->kernel_cpu_ns;

	/* A zombie lived for at least as long as its counters show. Only a command's end is known.
	 */
	thread->ended = task_is_dead(&thread->stat);
	if (thread->ended && !(roster->poll.command_ended &&
			       thread->id.tid == roster->census.selection->command_pid))
		length_ns = min_u64(length_ns, ledger_unbooked_ns(ledger, reading));
	if (roster->poll.overdue && !thread->ended &&
	    reading->times.cpu_ns != ledger->last.times.cpu_ns)
		ledger_skip(ledger, reading, length_ns);
	else
		ledger_book(ledger, reading, length_ns);
	if (ledger->kernel_cpu_ns != cpu_before_ns &&
	    family_covers(&roster->family, thread->id.pid))
		roster->family_cpu_ns += ledger->kernel_cpu_ns - cpu_before_ns;
}

static struct error *look(struct roster *roster, struct watched *thread)
{
	if (!roster->estimates)
		return NULL;
	/* An estimate can only follow the thread's first totals. */
	if (thread->block.weight_ns && !thread->reported)
		TRY(report(roster, thread));
	return block_look(&thread->block, thread->id, &thread->stat, roster->poll.time_ns,
			  roster->poll.sink);
}

static bool is_turn(const struct roster *roster, const struct watched *thread, u64 polls)
{
	return (roster->polls + thread->serial) % polls == 0;
}

/* Drops the claims that depend on a name, if the thread now runs a program of another name. */
static void review_name(const struct roster *roster, struct watched *thread,
			const struct task_stat *stat)
{
	bool maybe_exec = !stat->image || stat->image != thread->stat.image;

	if (thread->id.tid == thread->id.pid && maybe_exec &&
	    !selection_matches_name(roster->census.selection, stat->comm))
		thread->claims &= ~(u32)CLAIMS_BY_NAME;
}

static struct error *update_fully(struct roster *roster, struct watched *thread,
				  struct reading *reading, bool ran)
{
	struct task_stat stat;

	if (!task_read_stat(thread->id, &stat) || stat.born_ns != thread->stat.born_ns)
		return drop(roster, thread);
	review_name(roster, thread, &stat);

	bool changed = ran || stat.letter != thread->stat.letter || !roster->procfs.has_schedstat;

	if (!claims_select(thread->claims) ||
	    (changed && !read_rest(roster, thread, &stat, reading)))
		return drop(roster, thread);
	thread->stat = stat;
	task_read_attrs(thread->id, &stat, &thread->attrs);
	if (is_turn(roster, thread, CGROUP_POLLS) && !task_is_dead(&stat))
		thread->attrs.cgroup = cgroups_id_of_thread(roster->cgroups, thread->id.tid);
	book(roster, thread, reading, roster->poll.length_ns);
	if (thread->ended)
		return report(roster, thread);
	if (changed || thread->block.look_again)
		TRY(look(roster, thread));
	thread->block.weight_ns += roster->poll.length_ns;
	return NULL;
}

/* A thread that has not run since the last poll costs one read of a file that is already open. */
static struct error *update(struct roster *roster, struct watched *thread)
{
	struct reading reading = thread->ledger.last;
	struct task_stat stat;

	if (thread->ended) {
		if (!task_read_stat(thread->id, &stat) || !task_is_dead(&stat) ||
		    stat.born_ns != thread->stat.born_ns)
			forget(roster, thread);
		return NULL;
	}
	if (!read_times(roster, thread, &reading.times))
		return drop(roster, thread);

	bool ran = memcmp(&reading.times, &thread->ledger.last.times, sizeof(reading.times)) != 0;

	if (ran || thread->block.look_again || roster->poll.thorough ||
	    !roster->procfs.has_schedstat || is_turn(roster, thread, QUIET_POLLS))
		return update_fully(roster, thread, &reading, ran);
	book(roster, thread, &reading, roster->poll.length_ns);
	thread->block.weight_ns += roster->poll.length_ns;
	return NULL;
}

static void identify(struct roster *roster, struct watched *thread)
{
	if (thread->id.pid != roster->outer_pid)
		thread->inner_tid = task_inner_tid(thread->id);
	if (!thread->inner_tid)
		roster->outer_pid = thread->id.pid;
	thread->attrs.cgroup = cgroups_id_of_thread(roster->cgroups, thread->id.tid);
	task_read_attrs(thread->id, &thread->stat, &thread->attrs);
}

/* How long a thread has lived if it was born since it could last have been found; else NEVER. */
static u64 newborn_age_ns(const struct roster *roster, const struct watched *thread,
			  const struct reading *reading)
{
	const struct poll *poll = &roster->poll;
	u64 latest_birth_ns = task_born_ns(&thread->stat) + LONGEST_TICK_NS;
	u64 since_ns = poll->time_ns - poll->length_ns;

	if (thread->claims & (CLAIM_PROCESS | CLAIM_TREE))
		since_ns = roster->start_ns;
	if (!poll->sink || latest_birth_ns < since_ns)
		return NEVER;

	u64 age_ns = max_u64(sub_or_zero(poll->time_ns, latest_birth_ns),
			     reading->times.cpu_ns + reading->times.run_delay_ns);

	return min_u64(age_ns, poll->time_ns - roster->start_ns);
}

static struct error *take_first_reading(struct roster *roster, struct watched *thread)
{
	struct reading reading = { 0 };

	if (!read_times(roster, thread, &reading.times) ||
	    !read_rest(roster, thread, &thread->stat, &reading)) {
		forget(roster, thread);
		return NULL;
	}

	u64 age_ns = newborn_age_ns(roster, thread, &reading);

	identify(roster, thread);
	thread->ended = task_is_dead(&thread->stat);
	ledger_open(&thread->ledger, age_ns == NEVER ? &reading : &(struct reading){ 0 },
		    !roster->procfs.has_schedstat);
	if (age_ns == NEVER)
		return look(roster, thread);
	book(roster, thread, &reading, age_ns);
	if (thread->ended)
		return report(roster, thread);
	TRY(look(roster, thread));
	thread->block.weight_ns = roster->poll.length_ns;
	return NULL;
}

static struct error *offer(struct census *census, struct task_id id, u32 claims)
{
	struct roster *roster = container_of(census, struct roster, census);
	struct watched *thread = map_find(&roster->threads, id.tid);
	bool known = thread;
	struct task_stat stat;

	if (!known) {
		id.pid = id.pid ? id.pid : task_pid_of(id.tid);
		if (!task_read_stat(id, &stat))
			return NULL;
		thread = map_slot(&roster->threads, id.tid, sizeof(*thread));
		*thread = (struct watched){
			.id = id, .schedstat_fd = -1, .serial = ++roster->serials, .stat = stat
		};
		if (roster->spare_files && roster->procfs.has_schedstat)
			thread->schedstat_fd = task_open(id, "schedstat");
		roster->spare_files -= thread->schedstat_fd >= 0;
	}
	thread->claims |= claims;
	if (claims & CLAIM_CGROUP)
		thread->listed_poll = roster->polls;
	return known ? NULL : take_first_reading(roster, thread);
}

struct error *roster_poll(struct roster *roster, const struct poll *poll)
{
	roster->poll = *poll;
	roster->polls++;
	roster->outer_pid = 0;
	map_each(struct watched, thread, &roster->threads)
		TRY(update(roster, thread));
	TRY(census_scan(&roster->census));
	map_each(struct watched, thread, &roster->threads) {
		if (thread->listed_poll != roster->polls)
			thread->claims &= ~(u32)CLAIM_CGROUP;
		if (!claims_select(thread->claims))
			TRY(drop(roster, thread));
		else if (poll->report && !thread->ended)
			TRY(report(roster, thread));
	}
	return NULL;
}

size_t roster_living(const struct roster *roster)
{
	size_t living = 0;

	map_each(struct watched, thread, &roster->threads)
		living += !thread->ended;
	return living;
}

struct error *roster_init(struct roster *roster, const struct capture_request *request)
{
	u64 files = sub_or_zero(procfs_raise_file_limit(), RESERVED_FILES);

	*roster = (struct roster){
		.census = { .selection = &request->selection, .offer = offer },
		.cgroups = cgroups_new(),
		.estimates = !(request->want & WANT_NO_ESTIMATES),
		/* Half stay free for a server's connections. */
		.spare_files = min_u64(files / 2, MAX_OPEN_FILES),
	};
	return procfs_probe(&roster->procfs);
}

void roster_deinit(struct roster *roster)
{
	map_each(struct watched, thread, &roster->threads)
		forget(roster, thread);
	census_deinit(&roster->census);
	family_deinit(&roster->family);
	cgroups_free(roster->cgroups);
}
