#include "capture/perf/tracked.h"

struct event tracker_event(const struct tracker *tracker, const struct tracked *thread,
			   enum event_kind kind)
{
	return (struct event){
		.time_ns = tracker->now_ns, .tid = thread->id.tid, .cpu = thread->cpu, .kind = kind
	};
}

/* The waits that the records show, the open one included. */
static u64 waited_ns(const struct tracker *tracker, const struct tracked *thread)
{
	return thread->switch_counts.waited_ns +
	       (state_is_runnable(thread->state) ? tracker->now_ns - thread->since_ns : 0);
}

void tracked_set_state(const struct tracker *tracker, struct tracked *thread, u8 state, u16 cpu)
{
	thread->switch_counts.waited_ns = waited_ns(tracker, thread);
	thread->state = state;
	thread->since_ns = tracker->now_ns;
	thread->cpu = cpu;
	thread->sampled = false;
	thread->switched = true;
	thread->probe_ns = 0;
}

void tracked_take_reading(struct tracked *thread, u64 cpu_ns, u64 run_delay_ns)
{
	struct switch_counts *switch_counts = &thread->switch_counts;
	bool counts = thread->begun && switch_counts->has_reading;

	if (counts && switch_counts->window_cpu_ns != UNKNOWN_NS)
		switch_counts->window_cpu_ns += sub_or_zero(cpu_ns, switch_counts->cpu_ns);
	if (counts && !switch_counts->waits_unclear)
		switch_counts->hidden_wait_ns +=
			(s64)(run_delay_ns - switch_counts->run_delay_ns) -
			(s64)(switch_counts->waited_ns - switch_counts->waited_then_ns);
	switch_counts->has_hidden_wait |= counts;
	if (thread->state != STATE_UNKNOWN && thread->state != STATE_RUNNABLE)
		switch_counts->waits_unclear = thread->detached;
	switch_counts->cpu_ns = cpu_ns;
	switch_counts->run_delay_ns = run_delay_ns;
	switch_counts->waited_then_ns = switch_counts->waited_ns;
	switch_counts->has_reading = true;
}

struct error *tracked_send_counters(struct tracker *tracker, struct tracked *thread, bool fresh)
{
	const struct switch_counts *switch_counts = &thread->switch_counts;
	struct event event = tracker_event(tracker, thread, EV_COUNTERS);

	event.counters.cpu_ns =
		fresh && switch_counts->has_reading ? switch_counts->window_cpu_ns : UNKNOWN_NS;
	event.counters.run_delay_ns =
		waited_ns(tracker, thread) - switch_counts->waited_before_ns +
		(switch_counts->hidden_wait_ns > 0 ? (u64)switch_counts->hidden_wait_ns : 0);
	if (switch_counts->has_hidden_wait)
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

struct error *tracked_send_state(struct tracker *tracker, const struct tracked *thread,
				 u32 parent_tid)
{
	struct event event = tracker_event(tracker, thread, EV_BEGIN);

	event.flags = parent_tid == TID_NONE ? 0 : EVF_BORN;
	event.begin.parent_tid = parent_tid;
	event.begin.state = thread->state;
	return sink_put(tracker->sink, &event);
}

struct error *tracked_send_switch(struct tracker *tracker, const struct tracked *thread, u8 state)
{
	struct event event = tracker_event(tracker, thread, EV_SWITCH);
	bool arrives = state == STATE_RUNNING;

	event.tid = arrives ? TID_NONE : thread->id.tid;
	event.sw.next_tid = arrives ? thread->id.tid : TID_NONE;
	event.sw.prio = event.sw.next_prio = PRIO_NONE;
	event.sw.state = arrives ? STATE_UNKNOWN : state;
	return thread->begun ? sink_put(tracker->sink, &event) : NULL;
}

struct error *tracked_begin(struct tracker *tracker, struct tracked *thread, u32 parent_tid)
{
	const struct tracked *leader = map_find(&tracker->threads, thread->id.pid);
	struct switch_counts *switch_counts = &thread->switch_counts;

	switch_counts->has_reading |= parent_tid != TID_NONE;
	switch_counts->window_cpu_ns = switch_counts->has_reading ? 0 : UNKNOWN_NS;
	switch_counts->waited_before_ns = waited_ns(tracker, thread);
	switch_counts->hidden_wait_ns = 0;
	switch_counts->waits_unclear =
		thread->state == STATE_RUNNABLE || thread->state == STATE_UNKNOWN;
	thread->begun = thread->switched = true;
	if (!leader || !claims_select(leader->claims))
		TRY(task_send_process_name(thread->id.pid, tracker->now_ns, tracker->sink));
	if (parent_tid != TID_NONE) {
		TRY(tracked_send_state(tracker, thread, parent_tid));
		return tracker_send_name(tracker, thread);
	}
	TRY(tracker_send_name(tracker, thread));
	return tracked_send_state(tracker, thread, TID_NONE);
}

struct error *tracked_release(struct tracker *tracker, struct tracked *thread, bool fresh)
{
	struct event event = tracker_event(tracker, thread, EV_END);

	if (!thread->begun)
		return NULL;
	TRY(tracked_send_counters(tracker, thread, fresh));
	thread->begun = thread->identified = false;
	thread->switch_counts.has_reading = thread->switch_counts.has_hidden_wait = false;
	return sink_put(tracker->sink, &event);
}

struct error *tracker_review(struct tracker *tracker, struct tracked *thread)
{
	if (!claims_select(thread->claims))
		return tracked_release(tracker, thread, false);
	/* A thread joins once its state is known. */
	if (thread->begun || !tracker->sink || tracked_is_dead(thread) ||
	    thread->state == STATE_UNKNOWN)
		return NULL;
	return tracked_begin(tracker, thread, TID_NONE);
}

struct tracked *tracker_add(struct tracker *tracker, struct task_id id, const char *comm)
{
	struct tracked *thread = map_slot(&tracker->threads, id.tid, sizeof(*thread));

	*thread = (struct tracked){ .id = id, .cpu = CPU_NONE, .since_ns = tracker->now_ns };
	memcpy(thread->comm, comm, COMM_SIZE);
	return thread;
}

struct error *tracker_open_window(struct tracker *tracker, u64 start_ns, struct sink *sink)
{
	tracker->sink = sink;
	tracker->now_ns = start_ns;
	map_each(struct tracked, thread, &tracker->threads)
		if (claims_select(thread->claims) && !tracked_is_dead(thread))
			TRY(tracked_begin(tracker, thread, TID_NONE));
	return NULL;
}

size_t tracker_living(const struct tracker *tracker)
{
	size_t living = 0;

	map_each(struct tracked, thread, &tracker->threads)
		living += claims_select(thread->claims) && !tracked_is_dead(thread);
	return living;
}

struct error *tracker_snapshot(struct tracker *tracker)
{
	map_each(struct tracked, thread, &tracker->threads)
		if (thread->begun)
			TRY(tracked_send_counters(tracker, thread, true));
	return NULL;
}
