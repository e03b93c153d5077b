/* The threads that the proc backend watches, and one poll of them all. */
#pragma once

#include "capture/backend.h"
#include "capture/proc/process_cpu.h"

struct proc_poll {
	u64 time_ns;
	u64 length_ns;	    /* since the last one */
	struct sink *sink;  /* NULL for the first, which only takes the counters as they stand */
	bool report;	    /* send every thread's totals */
	bool thorough;	    /* look at the state of those that did not run, too */
	bool command_ended; /* at `time_ns` */
	bool overdue;	    /* the counters have run on for long after `time_ns` */
};

struct thread_table {
	struct scanner scanner;
	struct process_cpu process_cpu;
	struct procfs procfs;
	struct cgroups *cgroups;
	bool estimates;
	struct map threads;    /* by tid */
	struct proc_poll poll; /* the present one */
	u64 start_ns;
	u64 polls;
	u64 serials;
	u64 spare_files;    /* how many more descriptors may be kept open */
	u64 covered_cpu_ns; /* the part of `process_cpu` that is in some row */
	u32 outer_pid;	    /* the last process found to be in our own pid namespace */
};

MUST_USE struct error *thread_table_init(struct thread_table *table,
					 const struct capture_request *request);
void thread_table_deinit(struct thread_table *table);
MUST_USE struct error *thread_table_poll(struct thread_table *table, const struct proc_poll *poll);
/* How many of the threads have not ended. */
size_t thread_table_living(const struct thread_table *table);
