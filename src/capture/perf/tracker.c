/* What each kind of record means for the threads. */
#include "base/text.h"
#include "capture/perf/tracked.h"

/* No program is loaded and over this soon after its exec began. */
#define INSTANT_EXIT_NS (20 * NS_PER_US)

static u32 name_claims(const struct tracker *tracker, const struct tracked *thread)
{
	if (!(thread->claims & CLAIM_NAMEABLE) ||
	    !selection_matches_name(tracker->selection, thread->comm))
		return 0;
	return thread->id.tid == thread->id.pid ? CLAIMS_BY_NAME : CLAIM_NAME;
}

/* A thread whose birth was lost, or that was there before a capture of the whole machine. */
static struct tracked *adopt(struct tracker *tracker, struct task_id id)
{
	const struct selection *selection = tracker->selection;
	struct task_stat stat = { 0 };
	bool new_process = id.tid == id.pid;

	task_read_stat(id, &stat);

	const struct tracked *parent =
		map_find(&tracker->threads, new_process ? stat.ppid : id.pid);
	u32 claims = claims_of_process(selection, new_process ? TID_NONE : id.pid);

	/* Unless we see everything, it has our events from an ancestor. */
	if (!tracker->sees_all && selection->command_pid)
		claims |= claims_of_process(selection, selection->command_pid);
	if (parent && (!tracker->sees_all || !new_process))
		claims |= claims_inherited(parent->claims, new_process);
	else if (!tracker->sees_all && selection->pids.len && !selection->no_children)
		claims |= CLAIM_TREE;

	struct tracked *thread = tracker_add(tracker, id, stat.comm);

	thread->claims = claims;
	thread->claims |= name_claims(tracker, thread);
	if (stat.exiting)
		thread->state = STATE_DEAD;
	return thread;
}

static struct error *on_switch(struct tracker *tracker, struct tracked *thread,
			       const struct record *record)
{
	bool arrives = record->state == STATE_RUNNING;
	bool trusted = arrives || tracker->now_ns >= tracker->lost_until_ns;

	/* A thread that was born while we attached can have our events twice. */
	if (!thread->sampled && thread->state == record->state && thread->cpu == record->cpu)
		return NULL;
	tracked_set_state(tracker, thread, trusted ? record->state : STATE_UNKNOWN, record->cpu);
	return thread->begun ? tracked_send_switch(tracker, thread, record->state)
			     : tracker_review(tracker, thread);
}

static struct error *on_fork(struct tracker *tracker, const struct record *record)
{
	const struct tracked *parent = map_find(&tracker->threads, record->parent_tid);
	struct tracked *thread = map_find(&tracker->threads, record->tid);
	struct task_id id = { record->pid, record->tid };
	u32 claims = thread && !thread->begun && !tracked_is_dead(thread) ? thread->claims : 0;

	if (!tracker->sees_children || (thread && thread->state == STATE_WAKEUP))
		return NULL;
	if (parent && parent != thread) {
		thread = tracker_add(tracker, id, parent->comm);
		thread->claims = claims | claims_inherited(parent->claims, id.tid == id.pid);
		thread->claims |= name_claims(tracker, thread);
		thread->inner_tid = parent->inner_tid ? task_inner_tid(id) : 0;
	} else {
		thread = adopt(tracker, id);
	}
	tracked_set_state(tracker, thread, STATE_WAKEUP, CPU_NONE);
	if (!tracker->sink || !claims_select(thread->claims))
		return NULL;
	return tracked_begin(tracker, thread, record->parent_tid);
}

/* The kernel takes its events off a thread that gains privileges, and reports that as an exit. */
static bool outlives_exit(const struct tracker *tracker, const struct tracked *thread)
{
	u64 since_exec_ns = tracker->now_ns - thread->exec_ns;
	struct task_stat stat;

	if (!thread->exec_ns || since_exec_ns > 100 * NS_PER_MS)
		return false;
	return since_exec_ns < INSTANT_EXIT_NS ||
	       (task_read_stat(thread->id, &stat) && !stat.exiting &&
		task_born_ns(&stat) < tracker->now_ns);
}

static struct error *detach(struct tracker *tracker, struct tracked *thread)
{
	thread->detached = thread->switch_counts.waits_unclear = true;
	tracked_set_state(tracker, thread, STATE_UNKNOWN, thread->cpu);
	if (!thread->begun)
		return NULL;
	TRY(tracked_send_switch(tracker, thread, STATE_UNKNOWN));
	return sink_note(tracker->sink,
			 "%s is a privileged program, which perf events cannot follow: its time is "
			 "unknown and its children are missing. `--backend proc` can follow it.",
			 text_comm(thread->comm).s);
}

/* There is no record of a thread's last switch: this comes before it frees its memory. */
static struct error *on_exit_record(struct tracker *tracker, struct tracked *thread,
				    const struct record *record)
{
	struct task_times times;

	if (thread->detached)
		return NULL;
	thread->cpu = record->cpu;
	if (outlives_exit(tracker, thread))
		return tracker->sees_all ? NULL : detach(tracker, thread);

	/* Only a process leaves a zombie, and it may not have been reaped yet. */
	bool fresh = thread->begun && thread->id.tid == thread->id.pid &&
		     task_read_times(thread->id, &times);

	if (fresh)
		tracked_take_reading(thread, times.cpu_ns, times.run_delay_ns);
	if (thread->begun)
		TRY(tracked_send_counters(tracker, thread, fresh));
	TRY(tracked_send_switch(tracker, thread, STATE_DEAD));
	tracked_set_state(tracker, thread, STATE_DEAD, record->cpu);
	thread->begun = false;
	return NULL;
}

static struct error *on_rename(struct tracker *tracker, struct tracked *thread,
			       const struct record *record)
{
	memcpy(thread->comm, record->comm, COMM_SIZE);

	u32 gained = name_claims(tracker, thread) & ~thread->claims;

	thread->claims |= gained;
	if (claims_select(thread->claims))
		TRY(tracker_send_name(tracker, thread));
	TRY(tracker_review(tracker, thread));
	if (!(gained & CLAIM_PROCESS_NAME) || record->kind == RECORD_EXEC)
		return NULL;
	map_each(struct tracked, sibling, &tracker->threads) {
		if (sibling->id.pid != thread->id.pid)
			continue;
		sibling->claims |= CLAIM_PROCESS_NAME;
		TRY(tracker_review(tracker, sibling));
	}
	return NULL;
}

/* After an exec by another thread than the leader, the one that is left has the leader's id. */
static struct tracked *take_over_leader(struct tracker *tracker, u32 pid, u32 *old_tid)
{
	map_each(struct tracked, thread, &tracker->threads) {
		if (thread->id.pid != pid || tracked_is_dead(thread))
			continue;

		struct tracked *leader = map_slot(&tracker->threads, pid, sizeof(*leader));

		*old_tid = thread->id.tid;
		*leader = *thread;
		leader->id.tid = pid;
		map_remove(&tracker->threads, thread);
		return leader;
	}
	return NULL;
}

static struct error *on_exec(struct tracker *tracker, struct tracked *thread,
			     const struct record *record)
{
	u32 old_tid = record->tid;

	if (!thread || tracked_is_dead(thread))
		thread = take_over_leader(tracker, record->pid, &old_tid);
	if (!thread && tracker->sees_children)
		thread = adopt(tracker, (struct task_id){ record->pid, record->tid });
	if (!thread)
		return NULL;

	struct event event = tracker_event(tracker, thread, EV_EXEC);

	event.exec.old_tid = old_tid;
	if (thread->begun)
		TRY(sink_put(tracker->sink, &event));
	thread->exec_ns = tracker->now_ns;
	thread->claims &= ~(u32)CLAIMS_BY_NAME;
	return on_rename(tracker, thread, record);
}

/* As in the model, only a thread that is running on another CPU keeps its state. */
static struct error *on_lost(struct tracker *tracker, const struct record *record)
{
	struct event event = {
		.time_ns = tracker->now_ns,
		.tid = TID_NONE,
		.cpu = record->cpu,
		.kind = EV_LOST,
		.lost = { tracker->now_ns, record->lost.until_ns, record->lost.count },
	};

	tracker->lost_until_ns = max_u64(tracker->lost_until_ns, record->lost.until_ns);
	map_each(struct tracked, thread, &tracker->threads) {
		if (tracked_is_dead(thread) ||
		    (thread->state == STATE_RUNNING && thread->cpu != event.cpu))
			continue;
		tracked_set_state(tracker, thread, STATE_UNKNOWN, thread->cpu);
		thread->switch_counts.waits_unclear = true;
	}
	return tracker->sink ? sink_put(tracker->sink, &event) : NULL;
}

/* What a sample found stands only where no record says better. */
static struct error *on_found(struct tracker *tracker, struct tracked *thread,
			      const struct record *record)
{
	bool misjudged = thread->sampled && thread->state == STATE_RUNNABLE &&
			 record->state == STATE_RUNNING;

	if (record->state == STATE_DEAD) {
		TRY(tracked_release(tracker, thread, false));
		tracked_set_state(tracker, thread, STATE_DEAD, thread->cpu);
		return NULL;
	}
	if ((thread->state != STATE_UNKNOWN && !misjudged) || thread->detached ||
	    tracker->now_ns < tracker->lost_until_ns)
		return NULL;
	tracked_set_state(tracker, thread, record->state, record->cpu);
	thread->sampled = true;
	if (!thread->begun)
		return tracker_review(tracker, thread);
	return misjudged ? tracked_send_switch(tracker, thread, STATE_RUNNING)
			 : tracked_send_state(tracker, thread, TID_NONE);
}

static struct error *on_record(struct tracker *tracker, const struct record *record)
{
	struct tracked *thread = map_find(&tracker->threads, record->tid);

	tracker->now_ns = max_u64(tracker->now_ns, record->time_ns);
	if (record->kind == RECORD_LOST)
		return on_lost(tracker, record);
	if (record->kind == RECORD_FORK)
		return on_fork(tracker, record);
	if (record->kind == RECORD_EXEC)
		return on_exec(tracker, thread, record);
	if (!thread && record->kind == RECORD_SWITCH && tracker->sees_children)
		thread = adopt(tracker, (struct task_id){ record->pid, record->tid });
	if (!thread || tracked_is_dead(thread))
		return NULL;
	switch (record->kind) {
	case RECORD_SWITCH:
		return on_switch(tracker, thread, record);
	case RECORD_EXIT:
		return on_exit_record(tracker, thread, record);
	case RECORD_RENAME:
		return on_rename(tracker, thread, record);
	case RECORD_FOUND:
		return on_found(tracker, thread, record);
	default:
		tracked_take_reading(thread, record->times.cpu_ns, record->times.run_delay_ns);
		return NULL;
	}
}

static struct error *put_records(struct sink *records, const struct event *carriers, size_t count)
{
	struct tracker *tracker = container_of(records, struct tracker, records);

	for (size_t i = 0; i < count; i++) {
		struct record record = record_from(&carriers[i]);

		TRY(on_record(tracker, &record));
	}
	return NULL;
}

void tracker_init(struct tracker *tracker, const struct selection *selection)
{
	*tracker = (struct tracker){ .records.put = put_records, .selection = selection };
}

void tracker_deinit(struct tracker *tracker)
{
	map_free(&tracker->threads);
}
