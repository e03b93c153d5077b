/* The packets of a Perfetto trace. Names are clean text; priorities may be PRIO_NONE. */
#pragma once

#include "base/text.h"
#include "model/records.h"

/* Perfetto refuses a trace with a CPU number that is not below this. */
enum { PFTRACE_CPUS = 1024 };

/* Zero it and set `file`. */
struct pftrace {
	FILE *file;
	VEC(byte_vec) bundles; /* each CPU's events that are not written yet */
	byte_vec packet;
};

struct pftrace_task {
	u32 tid;
	u32 pid; /* 0 if unknown */
	s16 prio;
	struct label name;
};

/* When and where an event happens, and which task is on the CPU. */
struct pftrace_place {
	u64 time_ns;
	u32 current_tid;
	u16 cpu;
};

/* Comes first: it tells Perfetto how to read the states in switches. */
void pftrace_begin(struct pftrace *trace, const char *kernel, const char *machine);
/* Writes what is left, and frees everything but the file. */
void pftrace_end(struct pftrace *trace);

/* `prev` leaves in `state`, an `enum state`. */
void pftrace_switch(struct pftrace *trace, struct pftrace_place place,
		    const struct pftrace_task *prev, u8 state, const struct pftrace_task *next);
void pftrace_blocked_reason(struct pftrace *trace, struct pftrace_place place, u32 tid, bool io);
void pftrace_waking(struct pftrace *trace, struct pftrace_place place,
		    const struct pftrace_task *task, u16 target_cpu);
void pftrace_migration(struct pftrace *trace, struct pftrace_place place,
		       const struct pftrace_task *task, u16 from_cpu, u16 to_cpu);
void pftrace_birth(struct pftrace *trace, struct pftrace_place place,
		   const struct pftrace_task *task);
void pftrace_death(struct pftrace *trace, struct pftrace_place place,
		   const struct pftrace_task *task);
/* `name` may be NULL. */
void pftrace_irq(struct pftrace *trace, const struct irq *irq, const char *name);

/* Names a thread, or its process, as of `time_ns`. */
void pftrace_thread(struct pftrace *trace, u64 time_ns, const struct pftrace_task *task);
/* Perfetto takes a `ppid` other than the one that it knows as the reuse of a pid. */
void pftrace_process(struct pftrace *trace, u64 time_ns, u32 pid, u32 ppid, const char *name);
/* Names a process without a `ppid`, by renaming its first thread. */
void pftrace_rename(struct pftrace *trace, u64 time_ns, u32 pid, const char *name);

/* A thread's own track of slices, and a named track under another. A `track` is never 0. */
void pftrace_track(struct pftrace *trace, u64 track, const struct pftrace_task *task);
void pftrace_child_track(struct pftrace *trace, u64 track, u64 parent, const char *name);
/* One without a length is an instant. */
void pftrace_slice(struct pftrace *trace, u64 track, u64 start_ns, u64 end_ns, const char *name);
