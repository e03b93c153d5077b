/* Keeps each thread's state and counters, and sends its events. */
#include "capture/perf/threads.h"

struct event thread_event(const struct perf_threads *table, const struct perf_thread *thread,
			  enum event_kind kind)
{
	return (struct event){
		.time_ns = table->now_ns, .tid = thread->id.tid, .cpu = thread->cpu, .kind = kind
	};
}

/* The waits that the records show, the open one included. */
static u64 waited_ns(const struct perf_threads *table, const struct perf_thread *thread)
{
	return thread->switch_counts.waited_ns +
	       (state_is_runnable(thread->state) ? table->now_ns - thread->since_ns : 0);
}

void thread_set_state(const struct perf_threads *table, struct perf_thread *thread, u8 state,
		      u16 cpu)
{
	thread->switch_counts.waited_ns = waited_ns(table, thread);
	thread->state = state;
	thread->since_ns = table->now_ns;
	thread->cpu = cpu;
	thread->sampled = false;
	thread->switched = true;
	thread->probe_ns = 0;
}

void thread_take_reading(struct perf_thread *thread, u64 cpu_ns, u64 run_delay_ns)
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

struct error *thread_send_counters(struct perf_threads *table, struct perf_thread *thread,
				   bool fresh)
{
	const struct switch_counts *switch_counts = &thread->switch_counts;
	struct event event = thread_event(table, thread, EV_COUNTERS);

	event.counters.cpu_ns =
		fresh && switch_counts->has_reading ? switch_counts->window_cpu_ns : UNKNOWN_NS;
	event.counters.run_delay_ns =
		waited_ns(table, thread) - switch_counts->waited_before_ns +
		(switch_counts->hidden_wait_ns > 0 ? (u64)switch_counts->hidden_wait_ns : 0);
	if (switch_counts->has_hidden_wait)
		TRY(sink_put(table->sink, &event));
	event.kind = EV_CPU_SPLIT;
	event.split = task_split_since(&thread->stat, thread->split_before);
	TRY(sink_put(table->sink, &event));
	return block_flush(&thread->block, event.tid, event.time_ns, table->sink);
}

struct error *thread_send_name(struct perf_threads *table, const struct perf_thread *thread)
{
	struct event event = thread_event(table, thread, EV_NAME);

	event.name.pid = thread->id.pid;
	event.name.inner_tid = thread->inner_tid;
	memcpy(event.name.comm, thread->comm, COMM_SIZE);
	return thread->begun ? sink_put(table->sink, &event) : NULL;
}

struct error *thread_send_state(struct perf_threads *table, const struct perf_thread *thread,
				u32 parent_tid)
{
	struct event event = thread_event(table, thread, EV_BEGIN);

	event.flags = parent_tid == TID_NONE ? 0 : EVF_BORN;
	event.begin.parent_tid = parent_tid;
	event.begin.state = thread->state;
	return sink_put(table->sink, &event);
}

struct error *thread_send_switch(struct perf_threads *table, const struct perf_thread *thread,
				 u8 state)
{
	struct event event = thread_event(table, thread, EV_SWITCH);
	bool arrives = state == STATE_RUNNING;

	event.tid = arrives ? TID_NONE : thread->id.tid;
	event.sw.next_tid = arrives ? thread->id.tid : TID_NONE;
	event.sw.prio = event.sw.next_prio = PRIO_NONE;
	event.sw.state = arrives ? STATE_UNKNOWN : state;
	return thread->begun ? sink_put(table->sink, &event) : NULL;
}

struct error *thread_begin(struct perf_threads *table, struct perf_thread *thread, u32 parent_tid)
{
	const struct perf_thread *leader = map_find(&table->threads, thread->id.pid);
	struct switch_counts *switch_counts = &thread->switch_counts;

	switch_counts->has_reading |= parent_tid != TID_NONE;
	switch_counts->window_cpu_ns = switch_counts->has_reading ? 0 : UNKNOWN_NS;
	switch_counts->waited_before_ns = waited_ns(table, thread);
	switch_counts->hidden_wait_ns = 0;
	switch_counts->waits_unclear =
		thread->state == STATE_RUNNABLE || thread->state == STATE_UNKNOWN;
	if (parent_tid == TID_NONE && task_read_stat(thread->id, &thread->stat))
		thread->split_before = task_split_since(&thread->stat, (struct cpu_split){ 0 });
	thread->begun = thread->switched = true;
	if (!leader || !selection_includes(table->selection, leader->matches))
		TRY(task_send_process_name(thread->id.pid, table->now_ns, table->sink));
	if (parent_tid != TID_NONE) {
		TRY(thread_send_state(table, thread, parent_tid));
		return thread_send_name(table, thread);
	}
	TRY(thread_send_name(table, thread));
	return thread_send_state(table, thread, TID_NONE);
}

struct error *thread_release(struct perf_threads *table, struct perf_thread *thread, bool fresh)
{
	struct event event = thread_event(table, thread, EV_END);

	if (!thread->begun)
		return NULL;
	TRY(thread_send_counters(table, thread, fresh));
	thread->begun = thread->identified = false;
	thread->switch_counts.has_reading = thread->switch_counts.has_hidden_wait = false;
	return sink_put(table->sink, &event);
}

struct error *thread_review(struct perf_threads *table, struct perf_thread *thread)
{
	if (!selection_includes(table->selection, thread->matches))
		return thread_release(table, thread, false);
	/* A thread joins once its state is known. */
	if (thread->begun || !table->sink || thread_is_dead(thread) ||
	    thread->state == STATE_UNKNOWN)
		return NULL;
	return thread_begin(table, thread, TID_NONE);
}

struct perf_thread *perf_threads_add(struct perf_threads *table, struct task_id id,
				     const char *comm)
{
	struct perf_thread *thread = map_slot(&table->threads, id.tid, sizeof(*thread));

	*thread = (struct perf_thread){ .id = id, .cpu = CPU_NONE, .since_ns = table->now_ns };
	memcpy(thread->comm, comm, COMM_SIZE);
	return thread;
}

struct error *perf_threads_open_window(struct perf_threads *table, u64 start_ns, struct sink *sink)
{
	table->sink = sink;
	table->now_ns = start_ns;
	map_each(struct perf_thread, thread, &table->threads)
		if (selection_includes(table->selection, thread->matches) &&
		    !thread_is_dead(thread))
			TRY(thread_begin(table, thread, TID_NONE));
	return NULL;
}

size_t perf_threads_living(const struct perf_threads *table)
{
	size_t living = 0;

	map_each(struct perf_thread, thread, &table->threads)
		living += selection_includes(table->selection, thread->matches) &&
			  !thread_is_dead(thread);
	return living;
}

struct error *perf_threads_snapshot(struct perf_threads *table)
{
	map_each(struct perf_thread, thread, &table->threads)
		if (thread->begun)
			TRY(thread_send_counters(table, thread, true));
	return NULL;
}
