/* The meaning of sched_switch's prev_state, which differs by kernel and by tool. */
#pragma once

#include "base/map.h"
#include "import/tracepoint.h"

enum encoding {
	ENCODING_UNSURE,
	ENCODING_OLD,	   /* the task's own bits, before Linux 4.14 */
	ENCODING_RAW,	   /* the task's own bits since then, as LTTng wrote them until 2019 */
	ENCODING_REPORTED, /* one bit for each of the letters SDTtXZPI */
	ENCODING_INDEX,	   /* a bug of Linux 4.14.0 to 4.14.63: the letter's position */
	ENCODING_SHIFTED,  /* a bug from 4.14.64 to 4.19.8: one bit too high */
};

/* What a trace's own switches say about their encoding. A zeroed one has seen nothing. */
struct state_evidence {
	u32 idle_as_0;
	u32 idle_as_1;
	u32 votes[ENCODING_SHIFTED + 1];
	bool zero;
	bool preempted; /* the bit for preemption inside the kernel was seen */

	/* For traces that were cut down to lines in which the idle task never leaves. */
	struct map threads; /* by tid: how it last left a CPU */
	u32 workers_asleep;
	u32 workers_runnable;
	u32 idled_workers; /* CPUs that went idle although such a worker had just left them */
	u32 preempted_worker_cpu; /* plus 1 */
	u32 returns[3][2]; /* by the value with which a thread left, and whether it was woken */
};

#define RELEASE(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))

/* "4.19.8-generic" as RELEASE(4, 19, 8); 0 for NULL or nonsense. */
u32 states_release(const char *text);
/* Takes any tracepoint, in time order. */
void states_add_evidence(struct state_evidence *evidence, const struct tracepoint *tp);
void states_free_evidence(struct state_evidence *evidence);
/* Whether the values look shifted, which need not prove that they are. */
bool states_may_be_shifted(const struct state_evidence *evidence, u32 release);
/* `declared` is what the file says, which cannot reveal the two bugs. */
enum encoding states_choose(const struct state_evidence *evidence, enum encoding declared,
			    u32 release);
enum state states_decode(enum encoding encoding, const struct tracepoint *tp);

/*
 * Reads a state such as "D|K", "R+" or "130". The letters of libtraceevent's plugin stand for fixed
 * bits, whatever the kernel; the kernel's own letters become the reported encoding.
 */
bool states_parse(const char *text, size_t length, bool plugin, u32 *value);
