#include "capture/proc/thread_table.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/cgroup.h"
#include "capture/proc/account.h"
#include "capture/procfs/blocked.h"

enum {
	/* A thread that did not run may have been woken or renamed: read it fully once in this many
	   polls. */
	QUIET_POLLS = 8,
	CGROUP_POLLS = 4 * QUIET_POLLS,
	RESERVED_FILES = 128,
	/* Each open file holds a page of the kernel's memory. */
	MAX_OPEN_FILES = 16384,
};

struct polled_thread {
	struct task_id id;
	int schedstat_fd; /* or -1 */
	u8 matches;
	u32 inner_tid;
	u64 serial;
	u64 listed_poll; /* when it was last found in a selected cgroup */
	u64 moves;	 /* changes of CPU from poll to poll */
	bool reported;
	bool ended; /* kept while it is a zombie, so as not to be found again */
	struct task_stat stat;
	struct cpu_split split_before; /* the window */
	struct attrs attrs;
	struct thread_account account;
	struct block_sample block;
};

static void forget(struct thread_table *table, struct polled_thread *thread)
{
	table->spare_files += thread->schedstat_fd >= 0;
	cleanup_fd(&thread->schedstat_fd);
	map_remove(&table->threads, thread);
}

static u8 present_state(const struct polled_thread *thread)
{
	if (thread->ended)
		return STATE_DEAD;
	if (thread->account.last.active)
		return thread->account.on_cpu ? STATE_RUNNING : STATE_RUNNABLE;
	return STATE_BLOCKED;
}

static struct error *report(struct thread_table *table, struct polled_thread *thread)
{
	struct thread_sample sample = {
		.serial = thread->serial,
		.identity = { .pid = thread->id.pid, .inner_tid = thread->inner_tid },
		.attrs = thread->attrs,
		.totals = thread->account.totals,
		.kernel_cpu_ns = thread->account.kernel_cpu_ns,
		.split = task_split_since(&thread->stat, thread->split_before),
		.state = present_state(thread),
	};
	struct event event = {
		.time_ns = table->poll.time_ns,
		.tid = thread->id.tid,
		.cpu = thread->stat.cpu,
		.kind = EV_TOTALS,
		.sample = &sample,
	};

	memcpy(sample.identity.comm, thread->stat.comm, COMM_SIZE);
	if (!thread->reported && !map_find(&table->threads, thread->id.pid))
		TRY(task_send_process_name(thread->id.pid, event.time_ns, table->poll.sink));
	thread->reported = true;
	TRY(sink_put(table->poll.sink, &event));
	return block_flush(&thread->block, event.tid, event.time_ns, table->poll.sink);
}

/* A thread that calls exec takes its leader's id, and the others end. /proc shows no difference. */
static struct error *note_possible_exec(const struct thread_table *table,
					const struct polled_thread *thread)
{
	struct task_id leader = { thread->id.pid, thread->id.pid };
	struct task_stat stat;

	if (thread->matches != MATCH_THREAD || thread->id.tid == leader.tid || !table->poll.sink ||
	    !task_read_stat(leader, &stat) || task_is_dead(&stat) ||
	    (stat.image ? stat.image == thread->stat.image : stat.threads > 1))
		return NULL;
	return sink_note(table->poll.sink,
			 "Thread %u vanished, perhaps in an exec, which the proc backend cannot "
			 "follow by tid; -p %u does.",
			 thread->id.tid, leader.pid);
}

/* The thread is gone or selected no longer. Its window ends with the last poll that saw it. */
static struct error *drop(struct thread_table *table, struct polled_thread *thread)
{
	struct error *error = NULL;

	if (!thread->ended) {
		thread->ended = true;
		error = error_first(note_possible_exec(table, thread), report(table, thread));
	}
	forget(table, thread);
	return error;
}

static bool read_times(const struct thread_table *table, const struct polled_thread *thread,
		       struct task_times *times)
{
	if (thread->schedstat_fd >= 0)
		return task_times_from(thread->schedstat_fd, times);
	return !table->procfs.has_schedstat || task_read_times(thread->id, times);
}

/* Completes a reading whose times were just read. */
static bool read_rest(const struct thread_table *table, struct polled_thread *thread,
		      const struct task_stat *stat, struct task_counters *reading)
{
	if (!task_read_switches(&table->procfs, thread->id, &reading->switches))
		return false;
	thread->moves += stat->cpu != thread->stat.cpu;
	if (!table->procfs.has_sched)
		reading->switches.migrations = thread->moves;
	if (!table->procfs.has_schedstat)
		reading->times.cpu_ns = stat->cpu_ns;
	reading->active = stat->letter == 'R';
	return true;
}

static void add_interval(struct thread_table *table, struct polled_thread *thread,
			 const struct task_counters *reading, u64 length_ns)
{
	struct thread_account *account = &thread->account;
	u64 cpu_before_ns = account->kernel_cpu_ns;

	/* When a zombie died is unknown, unless it is the command. Its counters give the least. */
	thread->ended = task_is_dead(&thread->stat);
	if (thread->ended &&
	    !(table->poll.command_ended && thread->id.tid == table->scanner.selection->command_pid))
		length_ns = min_u64(length_ns, account_pending_ns(account, reading));
	if (table->poll.overdue && !thread->ended &&
	    reading->times.cpu_ns != account->last.times.cpu_ns)
		account_skip(account, reading, length_ns);
	else
		account_add(account, reading, length_ns);
	if (account->kernel_cpu_ns != cpu_before_ns &&
	    process_cpu_covers(&table->process_cpu, thread->id.pid))
		table->covered_cpu_ns += account->kernel_cpu_ns - cpu_before_ns;
}

static struct error *sample_block(struct thread_table *table, struct polled_thread *thread)
{
	if (!table->estimates)
		return NULL;
	/* An estimate can only follow the thread's first totals. */
	if (thread->block.weight_ns && !thread->reported)
		TRY(report(table, thread));
	return block_take_sample(&thread->block, thread->id, &thread->stat, table->poll.time_ns,
				 table->poll.sink);
}

static bool is_turn(const struct thread_table *table, const struct polled_thread *thread, u64 polls)
{
	return (table->polls + thread->serial) % polls == 0;
}

/* Drops the matches that depend on a name, if the thread now runs a program of another name. */
static void review_name(const struct thread_table *table, struct polled_thread *thread,
			const struct task_stat *stat)
{
	bool maybe_exec = !stat->image || stat->image != thread->stat.image;

	if (thread->id.tid == thread->id.pid && maybe_exec)
		thread->matches = (thread->matches & ~MATCHES_BY_NAME) |
				  selection_match_name(table->scanner.selection, stat->comm);
}

static struct error *update_fully(struct thread_table *table, struct polled_thread *thread,
				  struct task_counters *reading, bool ran)
{
	struct task_stat stat;

	if (!task_read_stat(thread->id, &stat) || stat.born_ns != thread->stat.born_ns)
		return drop(table, thread);
	review_name(table, thread, &stat);

	bool changed = ran || stat.letter != thread->stat.letter || !table->procfs.has_schedstat;

	if (!selection_includes(table->scanner.selection, thread->matches) ||
	    (changed && !read_rest(table, thread, &stat, reading)))
		return drop(table, thread);
	thread->stat = stat;
	task_read_attrs(thread->id, &stat, &thread->attrs);
	if (is_turn(table, thread, CGROUP_POLLS) && !task_is_dead(&stat))
		thread->attrs.cgroup = cgroups_id_of_thread(table->cgroups, thread->id.tid);
	add_interval(table, thread, reading, table->poll.length_ns);
	if (thread->ended)
		return report(table, thread);
	if (changed || thread->block.look_again)
		TRY(sample_block(table, thread));
	thread->block.weight_ns += table->poll.length_ns;
	return NULL;
}

/* A thread that has not run since the last poll costs one read of a file that is already open. */
static struct error *update(struct thread_table *table, struct polled_thread *thread)
{
	struct task_counters reading = thread->account.last;
	struct task_stat stat;

	if (thread->ended) {
		if (!task_read_stat(thread->id, &stat) || !task_is_dead(&stat) ||
		    stat.born_ns != thread->stat.born_ns)
			forget(table, thread);
		return NULL;
	}
	if (!read_times(table, thread, &reading.times))
		return drop(table, thread);

	bool ran = memcmp(&reading.times, &thread->account.last.times, sizeof(reading.times)) != 0;

	if (ran || thread->block.look_again || table->poll.thorough ||
	    !table->procfs.has_schedstat || is_turn(table, thread, QUIET_POLLS))
		return update_fully(table, thread, &reading, ran);
	add_interval(table, thread, &reading, table->poll.length_ns);
	thread->block.weight_ns += table->poll.length_ns;
	return NULL;
}

static void identify(struct thread_table *table, struct polled_thread *thread)
{
	if (thread->id.pid != table->outer_pid)
		thread->inner_tid = task_inner_tid(thread->id);
	if (!thread->inner_tid)
		table->outer_pid = thread->id.pid;
	thread->attrs.cgroup = cgroups_id_of_thread(table->cgroups, thread->id.tid);
	task_read_attrs(thread->id, &thread->stat, &thread->attrs);
}

/* How long a thread has lived if it was born since it could last have been found; else NEVER. */
static u64 newborn_age_ns(const struct thread_table *table, const struct polled_thread *thread,
			  const struct task_counters *reading)
{
	const struct proc_poll *poll = &table->poll;
	u64 latest_birth_ns = task_born_ns(&thread->stat) + LONGEST_TICK_NS;
	u64 since_ns = poll->time_ns - poll->length_ns;

	if (selection_includes(table->scanner.selection,
			       thread->matches & (MATCH_COMMAND | MATCH_PROCESS)))
		since_ns = table->start_ns;
	if (!poll->sink || latest_birth_ns < since_ns)
		return NEVER;

	u64 age_ns = max_u64(sub_or_zero(poll->time_ns, latest_birth_ns),
			     reading->times.cpu_ns + reading->times.run_delay_ns);

	return min_u64(age_ns, poll->time_ns - table->start_ns);
}

static struct error *take_first_reading(struct thread_table *table, struct polled_thread *thread)
{
	struct task_counters reading = { 0 };

	if (!read_times(table, thread, &reading.times) ||
	    !read_rest(table, thread, &thread->stat, &reading)) {
		forget(table, thread);
		return NULL;
	}

	u64 age_ns = newborn_age_ns(table, thread, &reading);

	identify(table, thread);
	thread->ended = task_is_dead(&thread->stat);
	account_open(&thread->account, age_ns == NEVER ? &reading : &(struct task_counters){ 0 },
		     !table->procfs.has_schedstat);
	if (age_ns == NEVER) {
		thread->split_before = task_split_since(&thread->stat, thread->split_before);
		return sample_block(table, thread);
	}
	add_interval(table, thread, &reading, age_ns);
	if (thread->ended)
		return report(table, thread);
	TRY(sample_block(table, thread));
	thread->block.weight_ns = table->poll.length_ns;
	return NULL;
}

static struct error *found(struct scanner *scanner, struct task_id id, u8 matches)
{
	struct thread_table *table = container_of(scanner, struct thread_table, scanner);
	struct polled_thread *thread = map_find(&table->threads, id.tid);
	bool known = thread;
	struct task_stat stat;

	if (!known) {
		id.pid = id.pid ? id.pid : task_pid_of(id.tid);
		if (!selection_includes(scanner->selection, matches) || !task_read_stat(id, &stat))
			return NULL;
		thread = map_slot(&table->threads, id.tid, sizeof(*thread));
		*thread = (struct polled_thread){
			.id = id, .schedstat_fd = -1, .serial = ++table->serials, .stat = stat
		};
		if (table->spare_files && table->procfs.has_schedstat)
			thread->schedstat_fd = task_open(id, "schedstat");
		table->spare_files -= thread->schedstat_fd >= 0;
	}
	thread->matches |= matches;
	if (matches & MATCH_CGROUP)
		thread->listed_poll = table->polls;
	return known ? NULL : take_first_reading(table, thread);
}

struct error *thread_table_poll(struct thread_table *table, const struct proc_poll *poll)
{
	table->poll = *poll;
	table->polls++;
	table->outer_pid = 0;
	map_each(struct polled_thread, thread, &table->threads)
		TRY(update(table, thread));
	TRY(scanner_run(&table->scanner));
	map_each(struct polled_thread, thread, &table->threads) {
		if (thread->listed_poll != table->polls)
			thread->matches &= ~MATCH_CGROUP;
		if (!selection_includes(table->scanner.selection, thread->matches))
			TRY(drop(table, thread));
		else if (poll->report && !thread->ended)
			TRY(report(table, thread));
	}
	return NULL;
}

size_t thread_table_living(const struct thread_table *table)
{
	size_t living = 0;

	map_each(struct polled_thread, thread, &table->threads)
		living += !thread->ended;
	return living;
}

struct error *thread_table_init(struct thread_table *table, const struct capture_request *request)
{
	u64 files = sub_or_zero(file_raise_limit(), RESERVED_FILES);

	*table = (struct thread_table){
		.scanner = { .selection = &request->selection, .found = found },
		.cgroups = cgroups_new(),
		.estimates = !(request->want & WANT_NO_ESTIMATES),
		/* Half stay free for a server's connections. */
		.spare_files = min_u64(files / 2, MAX_OPEN_FILES),
	};
	return procfs_probe(&table->procfs);
}

void thread_table_deinit(struct thread_table *table)
{
	map_each(struct polled_thread, thread, &table->threads)
		forget(table, thread);
	scanner_deinit(&table->scanner);
	process_cpu_deinit(&table->process_cpu);
	cgroups_free(table->cgroups);
}
