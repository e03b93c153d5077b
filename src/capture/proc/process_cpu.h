/*
 * The CPU time of the selected processes as a whole, which includes the threads and children that
 * no poll saw. It is known for a command's tree, and for the threads of processes named by pid.
 */
#pragma once

#include "capture/procfs/scan.h"

struct process_cpu {
	const struct selection *selection;
	bool is_tree;	  /* a command, and nothing else */
	u64 before_ns;	  /* used before the window */
	u64 orphans_ns;	  /* used by the orphans that we reaped */
	u64_vec named_ns; /* the last reading for each named process */
};

/* For a command, makes us the parent of its orphans, so that none slips away. */
void process_cpu_start(struct process_cpu *process_cpu, struct scanner *scanner);
void process_cpu_deinit(struct process_cpu *process_cpu);
/* Whether the threads of this process are part of the figure. */
bool process_cpu_covers(const struct process_cpu *process_cpu, u32 pid);
/* Call it after each poll, once zombies have been read. */
void process_cpu_poll(struct process_cpu *process_cpu, const struct scanner *scanner);
/* Since the start, or UNKNOWN_NS. */
u64 process_cpu_used_ns(const struct process_cpu *process_cpu, const struct scanner *scanner);
