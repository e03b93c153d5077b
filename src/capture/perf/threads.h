/* Follows threads through the records, in time order, and sends the events of the selected ones. */
#pragma once

#include "capture/perf/record.h"
#include "capture/procfs/blocked.h"
#include "capture/procfs/scan.h"

/* The kernel's counters, which reveal the waits after wakeups that the records hide. */
struct switch_counts {
	u64 cpu_ns; /* the last reading, and `waited_ns` at that time */
	u64 run_delay_ns;
	u64 waited_then_ns;
	bool has_reading;
	bool waits_unclear; /* the next reading includes waits that the records do not */

	u64 waited_ns;	      /* the finished waits that the records show */
	u64 waited_before_ns; /* those before the thread's window */
	u64 window_cpu_ns;    /* UNKNOWN_NS if no reading marks its start */
	s64 hidden_wait_ns;
	bool has_hidden_wait;
};

struct perf_thread {
	struct task_id id;
	u8 matches;
	u8 state;     /* STATE_DEAD for a while after its end, since late records may still come */
	bool sampled; /* the state is from /proc, not from a record */
	u16 cpu;
	u64 since_ns;
	bool begun;    /* its events are being sent */
	bool switched; /* since the sampler last looked */
	bool detached; /* alive, but the kernel has taken our events off it */
	u64 exec_ns;
	char comm[COMM_SIZE];
	u32 inner_tid;
	struct switch_counts switch_counts;
	struct block_sample block;
	struct task_stat stat;	       /* at the last sample */
	struct cpu_split split_before; /* the window */

	/* The sampler's own. */
	bool identified;
	bool missing; /* from /proc, at the last look */
	struct attrs attrs;
	u64 listed_scan;
	u64 probe_ns; /* when it was first found runnable in an unknown state, and its CPU time */
	u64 probe_cpu_ns;
};

struct perf_threads {
	struct sink records; /* takes struct task_record */
	struct sink *sink;   /* NULL until the window opens */
	const struct selection *selection;
	bool sees_children; /* a new thread's switches are recorded too */
	bool sees_all;
	struct map threads; /* by tid */
	u64 now_ns;
	u64 lost_until_ns;
};

void perf_threads_init(struct perf_threads *table, const struct selection *selection);
void perf_threads_deinit(struct perf_threads *table);

/* A thread that exists already, in an unknown state. */
struct perf_thread *perf_threads_add(struct perf_threads *table, struct task_id id,
				     const char *comm);
/* Starts or stops sending a thread's events after its matches have changed. */
MUST_USE struct error *thread_review(struct perf_threads *table, struct perf_thread *thread);
MUST_USE struct error *thread_send_name(struct perf_threads *table,
					const struct perf_thread *thread);
/* An event of `thread` at the present time. */
struct event thread_event(const struct perf_threads *table, const struct perf_thread *thread,
			  enum event_kind kind);

MUST_USE struct error *perf_threads_open_window(struct perf_threads *table, u64 start_ns,
						struct sink *sink);
/* How many selected threads have not ended. */
size_t perf_threads_living(const struct perf_threads *table);
/* Sends every thread's counters and estimates. */
MUST_USE struct error *perf_threads_snapshot(struct perf_threads *table);

static inline bool thread_is_dead(const struct perf_thread *thread)
{
	return thread->state == STATE_DEAD;
}

void thread_set_state(const struct perf_threads *table, struct perf_thread *thread, u8 state,
		      u16 cpu);
void thread_take_reading(struct perf_thread *thread, u64 cpu_ns, u64 run_delay_ns);
/* The CPU time is only sent if it was just read: an old reading would be too low. */
MUST_USE struct error *thread_send_counters(struct perf_threads *table, struct perf_thread *thread,
					    bool fresh);
MUST_USE struct error *thread_send_state(struct perf_threads *table,
					 const struct perf_thread *thread, u32 parent_tid);
MUST_USE struct error *thread_send_switch(struct perf_threads *table,
					  const struct perf_thread *thread, u8 state);
/* `parent_tid` is TID_NONE unless this is the moment of its birth. */
MUST_USE struct error *thread_begin(struct perf_threads *table, struct perf_thread *thread,
				    u32 parent_tid);
/* Ends the thread's events without a final switch. */
MUST_USE struct error *thread_release(struct perf_threads *table, struct perf_thread *thread,
				      bool fresh);
