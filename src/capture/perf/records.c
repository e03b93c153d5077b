/* What each kind of record means for the threads. */
#include "base/text.h"
#include "capture/perf/threads.h"

/* An exit record this soon after an exec cannot be the new program's own exit. */
#define INSTANT_EXIT_NS (20 * NS_PER_US)

/* What a thread matches by its own name and by its process's. */
static u8 match_names(const struct perf_threads *table, const struct perf_thread *thread)
{
	const struct perf_thread *leader = map_find(&table->threads, thread->id.pid);

	return selection_match_name(table->selection, thread->comm) |
	       (leader ? selection_match_name(table->selection, leader->comm) : 0);
}

/* A thread whose birth was lost, or that was there before a capture of the whole machine. */
static struct perf_thread *add_unannounced(struct perf_threads *table, struct task_id id)
{
	const struct selection *selection = table->selection;
	struct task_stat stat = { 0 };
	bool new_process = id.tid == id.pid;

	task_read_stat(id, &stat);

	const struct perf_thread *parent =
		map_find(&table->threads, new_process ? stat.ppid : id.pid);
	u8 matches = new_process ? 0 : selection_match_pid(selection, id.pid);

	/* Unless all tasks are recorded, it inherited our events from a selected ancestor. */
	if (!table->sees_all && selection->command_pid)
		matches |= MATCH_COMMAND;
	if (parent && (!table->sees_all || !new_process))
		matches |= selection_inherit(selection, parent->matches, new_process);
	else if (!table->sees_all && selection->pids.len && !selection->no_children)
		matches |= MATCH_PROCESS;

	struct perf_thread *thread = perf_threads_add(table, id, stat.comm);

	thread->matches = matches;
	thread->matches |= match_names(table, thread);
	if (stat.exiting)
		thread->state = STATE_DEAD;
	return thread;
}

static struct error *on_switch(struct perf_threads *table, struct perf_thread *thread,
			       const struct task_record *record)
{
	bool arrives = record->state == STATE_RUNNING;
	bool trusted = arrives || table->now_ns >= table->lost_until_ns;

	/* A thread that was born while we attached can have our events twice. */
	if (!thread->sampled && thread->state == record->state && thread->cpu == record->cpu)
		return NULL;
	thread_set_state(table, thread, trusted ? record->state : STATE_UNKNOWN, record->cpu);
	return thread->begun ? thread_send_switch(table, thread, record->state)
			     : thread_review(table, thread);
}

static struct error *on_fork(struct perf_threads *table, const struct task_record *record)
{
	const struct perf_thread *parent = map_find(&table->threads, record->parent_tid);
	struct perf_thread *thread = map_find(&table->threads, record->tid);
	struct task_id id = { record->pid, record->tid };
	u8 matches = thread && !thread->begun && !thread_is_dead(thread) ? thread->matches : 0;

	if (!table->sees_children || (thread && thread->state == STATE_WAKEUP))
		return NULL;
	if (parent && parent != thread) {
		thread = perf_threads_add(table, id, parent->comm);
		thread->matches = matches | selection_inherit(table->selection, parent->matches,
							      id.tid == id.pid);
		thread->matches |= match_names(table, thread);
		thread->inner_tid = parent->inner_tid ? task_inner_tid(id) : 0;
	} else {
		thread = add_unannounced(table, id);
	}
	thread_set_state(table, thread, STATE_WAKEUP, CPU_NONE);
	if (!table->sink || !selection_includes(table->selection, thread->matches))
		return NULL;
	return thread_begin(table, thread, record->parent_tid);
}

/* The kernel takes its events off a thread that gains privileges, and reports that as an exit. */
static bool outlives_exit(const struct perf_threads *table, const struct perf_thread *thread)
{
	u64 since_exec_ns = table->now_ns - thread->exec_ns;
	struct task_stat stat;

	if (!thread->exec_ns || since_exec_ns > 100 * NS_PER_MS)
		return false;
	return since_exec_ns < INSTANT_EXIT_NS ||
	       (task_read_stat(thread->id, &stat) && !stat.exiting &&
		task_born_ns(&stat) < table->now_ns);
}

static struct error *detach(struct perf_threads *table, struct perf_thread *thread)
{
	thread->detached = thread->switch_counts.waits_unclear = true;
	thread_set_state(table, thread, STATE_UNKNOWN, thread->cpu);
	if (!thread->begun)
		return NULL;
	TRY(thread_send_switch(table, thread, STATE_UNKNOWN));
	return sink_note(table->sink,
			 "%s is a privileged program, which perf events cannot follow: its time is "
			 "unknown and its children are missing. `--backend proc` can follow it.",
			 text_comm(thread->comm).s);
}

/* There is no record of a thread's last switch: this comes before it frees its memory. */
static struct error *on_exit_record(struct perf_threads *table, struct perf_thread *thread,
				    const struct task_record *record)
{
	struct task_times times;

	if (thread->detached)
		return NULL;
	thread->cpu = record->cpu;
	if (outlives_exit(table, thread))
		return table->sees_all ? NULL : detach(table, thread);

	/* Only a process leaves a zombie, and it may not have been reaped yet. */
	bool fresh = thread->begun && thread->id.tid == thread->id.pid &&
		     task_read_times(thread->id, &times);

	if (fresh)
		thread_take_reading(thread, times.cpu_ns, times.run_delay_ns);
	if (thread->begun)
		TRY(thread_send_counters(table, thread, fresh));
	TRY(thread_send_switch(table, thread, STATE_DEAD));
	thread_set_state(table, thread, STATE_DEAD, record->cpu);
	thread->begun = false;
	return NULL;
}

static struct error *on_rename(struct perf_threads *table, struct perf_thread *thread,
			       const struct task_record *record)
{
	memcpy(thread->comm, record->comm, COMM_SIZE);

	u8 gained = match_names(table, thread) & ~thread->matches;

	thread->matches |= gained;
	if (selection_includes(table->selection, thread->matches))
		TRY(thread_send_name(table, thread));
	TRY(thread_review(table, thread));
	if (!gained || thread->id.tid != thread->id.pid || record->kind == RECORD_EXEC)
		return NULL;
	map_each(struct perf_thread, sibling, &table->threads) {
		if (sibling->id.pid != thread->id.pid)
			continue;
		sibling->matches |= gained;
		TRY(thread_review(table, sibling));
	}
	return NULL;
}

/* After an exec by another thread than the leader, the one that is left has the leader's id. */
static struct perf_thread *take_over_leader(struct perf_threads *table, u32 pid, u32 *old_tid)
{
	map_each(struct perf_thread, thread, &table->threads) {
		if (thread->id.pid != pid || thread_is_dead(thread))
			continue;

		struct perf_thread *leader = map_slot(&table->threads, pid, sizeof(*leader));

		*old_tid = thread->id.tid;
		*leader = *thread;
		leader->id.tid = pid;
		map_remove(&table->threads, thread);
		return leader;
	}
	return NULL;
}

static struct error *on_exec(struct perf_threads *table, struct perf_thread *thread,
			     const struct task_record *record)
{
	u32 old_tid = record->tid;

	if (!thread || thread_is_dead(thread))
		thread = take_over_leader(table, record->pid, &old_tid);
	if (!thread && table->sees_children)
		thread = add_unannounced(table, (struct task_id){ record->pid, record->tid });
	if (!thread)
		return NULL;

	struct event event = thread_event(table, thread, EV_EXEC);

	event.exec.old_tid = old_tid;
	if (thread->begun)
		TRY(sink_put(table->sink, &event));
	thread->exec_ns = table->now_ns;
	thread->matches &= ~MATCHES_BY_NAME;
	return on_rename(table, thread, record);
}

/* As in the model, only a thread that is running on another CPU keeps its state. */
static struct error *on_lost(struct perf_threads *table, const struct task_record *record)
{
	struct event event = {
		.time_ns = table->now_ns,
		.tid = TID_NONE,
		.cpu = record->cpu,
		.kind = EV_LOST,
		.lost = { table->now_ns, record->lost.until_ns, record->lost.count },
	};

	table->lost_until_ns = max_u64(table->lost_until_ns, record->lost.until_ns);
	map_each(struct perf_thread, thread, &table->threads) {
		if (thread_is_dead(thread) ||
		    (thread->state == STATE_RUNNING && thread->cpu != event.cpu))
			continue;
		thread_set_state(table, thread, STATE_UNKNOWN, thread->cpu);
		thread->switch_counts.waits_unclear = true;
	}
	return table->sink ? sink_put(table->sink, &event) : NULL;
}

/* A state that was sampled from /proc is used only if no record has given one. */
static struct error *on_found(struct perf_threads *table, struct perf_thread *thread,
			      const struct task_record *record)
{
	bool misjudged = thread->sampled && thread->state == STATE_RUNNABLE &&
			 record->state == STATE_RUNNING;

	if (record->state == STATE_DEAD) {
		TRY(thread_release(table, thread, false));
		thread_set_state(table, thread, STATE_DEAD, thread->cpu);
		return NULL;
	}
	if ((thread->state != STATE_UNKNOWN && !misjudged) || thread->detached ||
	    table->now_ns < table->lost_until_ns)
		return NULL;
	thread_set_state(table, thread, record->state, record->cpu);
	thread->sampled = true;
	if (!thread->begun)
		return thread_review(table, thread);
	return misjudged ? thread_send_switch(table, thread, STATE_RUNNING)
			 : thread_send_state(table, thread, TID_NONE);
}

static struct error *on_profile(struct perf_threads *table, const struct perf_thread *thread,
				const struct task_record *record)
{
	struct event event = thread_event(table, thread, EV_PROFILE);

	event.cpu = record->cpu;
	event.profile.stack = record->site;
	return thread->begun ? sink_put(table->sink, &event) : NULL;
}

static struct error *on_record(struct perf_threads *table, const struct task_record *record)
{
	struct perf_thread *thread = map_find(&table->threads, record->tid);

	table->now_ns = max_u64(table->now_ns, record->time_ns);
	if (record->kind == RECORD_LOST)
		return on_lost(table, record);
	if (record->kind == RECORD_FORK)
		return on_fork(table, record);
	if (record->kind == RECORD_EXEC)
		return on_exec(table, thread, record);
	if (!thread && record->kind == RECORD_SWITCH && table->sees_children)
		thread = add_unannounced(table, (struct task_id){ record->pid, record->tid });
	if (!thread || thread_is_dead(thread))
		return NULL;
	switch (record->kind) {
	case RECORD_SWITCH:
		return on_switch(table, thread, record);
	case RECORD_EXIT:
		return on_exit_record(table, thread, record);
	case RECORD_RENAME:
		return on_rename(table, thread, record);
	case RECORD_PROFILE:
		return on_profile(table, thread, record);
	case RECORD_FOUND:
		return on_found(table, thread, record);
	default:
		thread_take_reading(thread, record->times.cpu_ns, record->times.run_delay_ns);
		return NULL;
	}
}

static struct error *put_records(struct sink *records, const struct event *carriers, size_t count)
{
	struct perf_threads *table = container_of(records, struct perf_threads, records);

	for (size_t i = 0; i < count; i++) {
		struct task_record record = record_from(&carriers[i]);

		TRY(on_record(table, &record));
	}
	return NULL;
}

void perf_threads_init(struct perf_threads *table, const struct selection *selection)
{
	*table = (struct perf_threads){ .records.put = put_records, .selection = selection };
}

void perf_threads_deinit(struct perf_threads *table)
{
	map_free(&table->threads);
}
