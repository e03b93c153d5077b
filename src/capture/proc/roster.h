/* The threads that the proc backend watches, and one poll of them all. */
#pragma once

#include "capture/proc/family.h"

struct poll {
	u64 time_ns;
	u64 length_ns;	    /* since the last one */
	struct sink *sink;  /* NULL for the first, which only takes the counters as they stand */
	bool report;	    /* send every thread's totals */
	bool thorough;	    /* look at the state of those that did not run, too */
	bool command_ended; /* at `time_ns` */
	bool overdue;	    /* the counters have run on for long after `time_ns` */
};

struct roster {
	struct census census;
	struct family family;
	struct procfs procfs;
	struct cgroups *cgroups;
	bool estimates;
	struct map threads; /* by tid */
	struct poll poll;   /* the present one */
	u64 start_ns;
	u64 polls;
	u64 serials;
	u64 spare_files;   /* how many more descriptors may be kept open */
	u64 family_cpu_ns; /* booked to threads that the family covers */
	u32 outer_pid;	   /* the last process found to be in our own pid namespace */
};

MUST_USE struct error *roster_init(struct roster *roster, const struct capture_request *request);
void roster_deinit(struct roster *roster);
MUST_USE struct error *roster_poll(struct roster *roster, const struct poll *poll);
/* How many of the threads have not ended. */
size_t roster_living(const struct roster *roster);
