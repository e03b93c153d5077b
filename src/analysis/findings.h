/*
 * The one diagnosis: what holds up the threads that have work to do, as data for views to word. A
 * finding needs evidence; without it there is none.
 */
#pragma once

#include "analysis/samples.h"
#include "analysis/stalls.h"
#include "analysis/summary.h"

enum finding_kind {
	/* Waiting for a CPU. */
	FINDING_CPU_SHORTAGE,
	FINDING_AFFINITY,
	FINDING_IMBALANCE,
	FINDING_PREEMPTED,
	FINDING_THROTTLED,
	FINDING_DEADLINE_BUDGET,
	FINDING_RT_THROTTLING,
	/* Blocked. */
	FINDING_LOCK_CONTENTION,
	FINDING_DEADLOCK,
	FINDING_PRIORITY_INVERSION,
	FINDING_GIL,
	FINDING_GC_PAUSE,
	FINDING_SAFEPOINT,
	FINDING_SLOW_PEER,
	FINDING_IOWAIT,
	FINDING_MEMORY_PRESSURE,
	FINDING_FROZEN,
	FINDING_STOPPED,
	FINDING_UNINTERRUPTIBLE,
	FINDING_BLOCKED_LOOP,
	/* Running. */
	FINDING_LONG_BURSTS,
	FINDING_INTERRUPTS,
	FINDING_STEAL,
	/* These two come after all others: running is work, and what a move costs is not known. */
	FINDING_CPU_BOUND,
	FINDING_MIGRATIONS,
	FINDING_KIND_COUNT
};

/* Whoever accounts for most of some time. */
struct suspect {
	struct owner owner;	     /* the largest single one; OWNER_UNKNOWN if none stands out */
	struct breakdown_item alike; /* with its namesakes, as breakdown_by_stem gives them */
	u64 whole_ns;		     /* the time that `alike` is a part of */
};

struct victim {
	const struct thread *thread;
	u64 time_ns;
	u64 totals; /* a bit for each of its block totals that the finding is about */
};

/* One thread of a deadlock, and the lock that it waits for. The next one holds that lock. */
struct cycle_link {
	const struct thread *thread;
	u64 object;
	u32 stack;
};

/* Which fields a kind fills in is seen where output/findings.c words it. */
struct finding {
	enum finding_kind kind;
	u64 time_ns;		     /* what it cost the victims */
	u64 whole_ns;		     /* their working time, or whatever else that is a part of */
	VEC(struct victim) victims;  /* largest first */
	struct waited_for what;	     /* the object, the count and the longest wait */
	struct suspect holder;	     /* who had the lock or CPU, or answered */
	struct suspect root;	     /* where the trail ends; its tag is the activity */
	struct waited_for root_what; /* what the root was blocked on */
	struct owner above;	     /* who kept the root off the CPU in an inversion */
	u32 root_stack;		     /* where the root slept, or else released the lock */
	struct sample_set samples;   /* of what the root ran meanwhile */
	u64 collector_samples;	     /* those of them in Go's garbage collector */
	VEC(struct cycle_link) cycle;
	/* Threads that waited for the victims in turn, and how much of that this finding explains.
	 */
	struct owner downstream;
	u64 downstream_ns;
	/* The machine's use: */
	u64 busy_ns;
	u64 capacity_ns;
	u16 idle_cpu;
	u64 idle_ns;
	u64 limit_bytes; /* of a memory cgroup */
	u32 limited_tid; /* a thread that met that limit */
};

struct findings {
	struct finding *at; /* most costly first; read it with vec_each */
	size_t len;
	size_t cap;
	const struct model *model;
	u64 window_ns;
	bool from_totals; /* there was no other evidence */
};

/* `threads` has one row per thread. Without `evidence`, only what totals show is found. */
struct findings findings_of(const struct summary *threads, struct evidence *evidence);
void findings_free(struct findings *findings);
#define AUTO_FINDINGS CLEANUP(findings_free)

/* Nobody stands out with less than two fifths of `whole_ns`. */
struct suspect suspect_of(const struct breakdown *breakdown, u64 whole_ns);
/* The thread at the root, or NULL. */
const struct owner *finding_culprit(const struct finding *finding);
/* The victims as one owner: an OWNER_THREAD if there is one. */
struct owner finding_victims(const struct finding *finding);
bool finding_has_victim(const struct finding *finding, const struct thread *thread);
/* The time in which a thread had work: running, waiting for a CPU or held up. */
u64 working_ns(const struct summary_row *row, const struct evidence *evidence);
