#include "capture/perf/tracker.h"

#include "base/text.h"

/* No program is loaded and over this soon after its exec began. */
#define INSTANT_EXIT_NS (20 * NS_PER_US)

struct event tracker_event(const struct tracker *tracker, const struct tracked *thread,
			   enum event_kind kind)
{
	return (struct event){
		.time_ns = tracker->now_ns, .tid = thread->id.tid, .cpu = thread->cpu, .kind = kind
	};
}

static bool is_dead(const struct tracked *thread)
{
	return thread->state == STATE_DEAD;
}

/* The waits that the records show, the open one included. */
static u64 waited_ns(const struct tracker *tracker, const struct tracked *thread)
{
	return thread->tally.waited_ns +
	       (state_is_runnable(thread->state) ? tracker->now_ns - thread->since_ns : 0);
}

static void set_state(const struct tracker *tracker, struct tracked *thread, u8 state, u16 cpu)
{
	thread->tally.waited_ns = waited_ns(tracker, thread);
	thread->state = state;
	thread->since_ns = tracker->now_ns;
	thread->cpu = cpu;
	thread->sampled = false;
	thread->switched = true;
	thread->probe_ns = 0;
}

static void take_reading(struct tracked *thread, u64 cpu_ns, u64 run_delay_ns)
{
	struct tally *tally = &thread->tally;
	bool counts = thread->begun && tally->has_reading;

	if (counts && tally->window_cpu_ns != UNKNOWN_NS)
		tally->window_cpu_ns += sub_or_zero(cpu_ns, tally->cpu_ns);
	if (counts && !tally->waits_unclear)
		tally->hidden_wait_ns += (s64)(run_delay_ns - tally->run_delay_ns) -
					 (s64)(tally->waited_ns - tally->waited_then_ns);
	tally->has_hidden_wait |= counts;
	if (thread->state != STATE_UNKNOWN && thread->state != STATE_RUNNABLE)
		tally->waits_unclear = thread->detached;
	tally->cpu_ns = cpu_ns;
	tally->run_delay_ns = run_delay_ns;
	tally->waited_then_ns = tally->waited_ns;
	tally->has_reading = true;
}

/* The CPU time is only sent if it was just read: an old figure would pass for the whole. */
static struct error *send_counters(struct tracker *tracker, struct tracked *thread, bool fresh)
{
	const struct tally *tally = &thread->tally;
	struct event event = tracker_event(tracker, thread, EV_COUNTERS);

	event.counters.cpu_ns = fresh && tally->has_reading ? tally->window_cpu_ns : UNKNOWN_NS;
	event.counters.run_delay_ns = waited_ns(tracker, thread) - tally->waited_before_ns +
				      (tally->hidden_wait_ns > 0 ? (u64)tally->hidden_wait_ns : 0);
	if (tally->has_hidden_wait)
		TRY(sink_put(tracker->sink, &event));
	return block_flush(&thread->block, event.tid, event.time_ns, tracker->sink);
}

struct error *tracker_send_name(struct tracker *tracker, const struct tracked *thread)
{
	struct event event = tracker_event(tracker, thread, EV_NAME);

	event.name.pid = thread->id.pid;
	event.name.inner_tid = thread->inner_tid;
	memcpy(event.name.comm, thread->comm, COMM_SIZE);
	return thread->begun ? sink_put(tracker->sink, &event) : NULL;
}

static struct error *send_state(struct tracker *tracker, const struct tracked *thread,
				u32 parent_tid)
{
	struct event event = tracker_event(tracker, thread, EV_BEGIN);

	event.flags = parent_tid == TID_NONE ? 0 : EVF_BORN;
	event.begin.parent_tid = parent_tid;
	event.begin.state = thread->state;
	return sink_put(tracker->sink, &event);
}

static struct error *send_switch(struct tracker *tracker, const struct tracked *thread, u8 state)
{
	struct event event = tracker_event(tracker, thread, EV_SWITCH);
	bool arrives = state == STATE_RUNNING;

	event.tid = arrives ? TID_NONE : thread->id.tid;
	event.sw.next_tid = arrives ? thread->id.tid : TID_NONE;
	event.sw.prio = event.sw.next_prio = PRIO_NONE;
	event.sw.state = arrives ? STATE_UNKNOWN : state;
	return thread->begun ? sink_put(tracker->sink, &event) : NULL;
}

/* `parent_tid` is TID_NONE unless this is the moment of its birth. */
static struct error *begin(struct tracker *tracker, struct tracked *thread, u32 parent_tid)
{
	const struct tracked *leader = map_find(&tracker->threads, thread->id.pid);
	struct tally *tally = &thread->tally;

	tally->has_reading |= parent_tid != TID_NONE;
	tally->window_cpu_ns = tally->has_reading ? 0 : UNKNOWN_NS;
	tally->waited_before_ns = waited_ns(tracker, thread);
	tally->hidden_wait_ns = 0;
	tally->waits_unclear = thread->state == STATE_RUNNABLE || thread->state == STATE_UNKNOWN;
	thread->begun = thread->switched = true;
	if (!leader || !claims_select(leader->claims))
		TRY(task_send_process_name(thread->id.pid, tracker->now_ns, tracker->sink));
	if (parent_tid != TID_NONE) {
		TRY(send_state(tracker, thread, parent_tid));
		return tracker_send_name(tracker, thread);
	}
	TRY(tracker_send_name(tracker, thread));
	return send_state(tracker, thread, TID_NONE);
}

/* Ends the thread's events without a final switch. */
static struct error *release(struct tracker *tracker, struct tracked *thread, bool fresh)
{
	struct event event = tracker_event(tracker, thread, EV_END);

	if (!thread->begun)
		return NULL;
	TRY(send_counters(tracker, thread, fresh));
	thread->begun = thread->identified = false;
	thread->tally.has_reading = thread->tally.has_hidden_wait = false;
	return sink_put(tracker->sink, &event);
}

struct error *tracker_review(struct tracker *tracker, struct tracked *thread)
{
	if (!claims_select(thread->claims))
		return release(tracker, thread, false);
	/* A thread joins once its state is known. */
	if (thread->begun || !tracker->sink || is_dead(thread) || thread->state == STATE_UNKNOWN)
		return NULL;
	return begin(tracker, thread, TID_NONE);
}

struct tracked *tracker_add(struct tracker *tracker, struct task_id id, const char *comm)
{
	struct tracked *thread = map_slot(&tracker->threads, id.tid, sizeof(*thread));

	*thread = (struct tracked){ .id = id, .cpu = CPU_NONE, .since_ns = tracker->now_ns };
	memcpy(thread->comm, comm, COMM_SIZE);
	return thread;
}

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
	set_state(tracker, thread, trusted ? record->state : STATE_UNKNOWN, record->cpu);
	return thread->begun ? send_switch(tracker, thread, record->state)
			     : tracker_review(tracker, thread);
}

static struct error *on_fork(struct tracker *tracker, const struct record *record)
{
	const struct tracked *parent = map_find(&tracker->threads, record->parent_tid);
	struct tracked *thread = map_find(&tracker->threads, record->tid);
	struct task_id id = { record->pid, record->tid };
	u32 claims = thread && !thread->begun && !is_dead(thread) ? thread->claims : 0;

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
	set_state(tracker, thread, STATE_WAKEUP, CPU_NONE);
	if (!tracker->sink || !claims_select(thread->claims))
		return NULL;
	return begin(tracker, thread, record->parent_tid);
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
	thread->detached = thread->tally.waits_unclear = true;
	set_state(tracker, thread, STATE_UNKNOWN, thread->cpu);
	if (!thread->begun)
		return NULL;
	TRY(send_switch(tracker, thread, STATE_UNKNOWN));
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
		take_reading(thread, times.cpu_ns, times.run_delay_ns);
	if (thread->begun)
		TRY(send_counters(tracker, thread, fresh));
	TRY(send_switch(tracker, thread, STATE_DEAD));
	set_state(tracker, thread, STATE_DEAD, record->cpu);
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
		if (thread->id.pid != pid || is_dead(thread))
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

	if (!thread || is_dead(thread))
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
		if (is_dead(thread) || (thread->state == STATE_RUNNING && thread->cpu != event.cpu))
			continue;
		set_state(tracker, thread, STATE_UNKNOWN, thread->cpu);
		thread->tally.waits_unclear = true;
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
		TRY(release(tracker, thread, false));
		set_state(tracker, thread, STATE_DEAD, thread->cpu);
		return NULL;
	}
	if ((thread->state != STATE_UNKNOWN && !misjudged) || thread->detached ||
	    tracker->now_ns < tracker->lost_until_ns)
		return NULL;
	set_state(tracker, thread, record->state, record->cpu);
	thread->sampled = true;
	if (!thread->begun)
		return tracker_review(tracker, thread);
	return misjudged ? send_switch(tracker, thread, STATE_RUNNING)
			 : send_state(tracker, thread, TID_NONE);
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
	if (!thread || is_dead(thread))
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
		take_reading(thread, record->times.cpu_ns, record->times.run_delay_ns);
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

struct error *tracker_open_window(struct tracker *tracker, u64 start_ns, struct sink *sink)
{
	tracker->sink = sink;
	tracker->now_ns = start_ns;
	map_each(struct tracked, thread, &tracker->threads)
		if (claims_select(thread->claims) && !is_dead(thread))
			TRY(begin(tracker, thread, TID_NONE));
	return NULL;
}

size_t tracker_living(const struct tracker *tracker)
{
	size_t living = 0;

	map_each(struct tracked, thread, &tracker->threads)
		living += claims_select(thread->claims) && !is_dead(thread);
	return living;
}

struct error *tracker_snapshot(struct tracker *tracker)
{
	map_each(struct tracked, thread, &tracker->threads)
		if (thread->begun)
			TRY(send_counters(tracker, thread, true));
	return NULL;
}
