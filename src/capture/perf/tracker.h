/* Follows threads through the records, in time order, and sends the events of the selected ones. */
#pragma once

#include "capture/perf/record.h"
#include "capture/proc/blocked.h"
#include "capture/proc/census.h"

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

struct tracked {
	struct task_id id;
	u32 claims;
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

	/* The sampler's own. */
	bool identified;
	bool missing; /* from /proc, at the last look */
	struct attrs attrs;
	u64 listed_scan;
	u64 probe_ns; /* when it was first found runnable in an unknown state, and its CPU time */
	u64 probe_cpu_ns;
};

struct tracker {
	struct sink records; /* takes struct record */
	struct sink *sink;   /* NULL until the window opens */
	const struct selection *selection;
	bool sees_children; /* a new thread's switches are recorded too */
	bool sees_all;
	struct map threads; /* by tid */
	u64 now_ns;
	u64 lost_until_ns;
};

void tracker_init(struct tracker *tracker, const struct selection *selection);
void tracker_deinit(struct tracker *tracker);

/* A thread that exists already, in an unknown state. */
struct tracked *tracker_add(struct tracker *tracker, struct task_id id, const char *comm);
/* Starts or stops sending a thread's events after its claims have changed. */
MUST_USE struct error *tracker_review(struct tracker *tracker, struct tracked *thread);
MUST_USE struct error *tracker_send_name(struct tracker *tracker, const struct tracked *thread);
/* An event of `thread` at the present time. */
struct event tracker_event(const struct tracker *tracker, const struct tracked *thread,
			   enum event_kind kind);

MUST_USE struct error *tracker_open_window(struct tracker *tracker, u64 start_ns,
					   struct sink *sink);
/* How many selected threads have not ended. */
size_t tracker_living(const struct tracker *tracker);
/* Sends every thread's counters and estimates. */
MUST_USE struct error *tracker_snapshot(struct tracker *tracker);
