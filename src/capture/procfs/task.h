/* Reads what /proc says about one thread. A reader returns false if the thread is gone. */
#pragma once

#include <sys/types.h>

#include "stream/source.h"

/* The longest scheduler tick, by which the CPU time of a running thread can be behind. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)

struct task_id {
	u32 pid;
	u32 tid;
};

struct task_stat {
	char comm[COMM_SIZE];
	char letter; /* the state: 'R' is running or waiting for a CPU */
	bool exiting;
	bool kernel_thread;
	u8 policy;
	s16 prio;
	u16 cpu;
	u32 ppid;
	u32 threads; /* of its process */
	u64 cpu_ns;  /* these four are in whole ticks */
	u64 user_ns;

	u64 children_cpu_ns;
	u64 born_ns; /* on CLOCK_BOOTTIME */
	u64 image;   /* changes with each exec; 0 for another user's process */
};

struct task_times {
	u64 cpu_ns;
	u64 run_delay_ns; /* grows only when a wait ends */
	u64 arrivals;
};

struct task_switches {
	u64 voluntary;
	u64 involuntary;
	u64 migrations;
};

/* Which files this kernel has. */
struct procfs {
	bool has_schedstat;
	bool has_sched;
	bool hides_others; /* mounted with hidepid */
};

/* /proc may be missing, or show another pid namespace after `unshare -p` without a new mount. */
bool procfs_is_ours(void);
/* Fails unless it is ours. */
MUST_USE struct error *procfs_probe(struct procfs *procfs);
/* Replaces `ids` with the numeric names in a directory, and `inodes`, if given, with theirs. */
void procfs_list(const char *directory, u32_vec *ids, u64_vec *inodes);
/* The number after "NAME:" at the start of a line. `*value` stays as it is if there is none. */
bool procfs_field(const char *text, const char *name, int base, u64 *value);

/* A descriptor for task_times_from, which keeps to this thread even if its id is reused; or -1. */
int task_open(struct task_id id, const char *file);
ssize_t task_read(struct task_id id, const char *file, char *text, size_t size);

bool task_parse_stat(const char *text, struct task_stat *stat);
bool task_read_stat(struct task_id id, struct task_stat *stat);
bool task_read_comm(struct task_id id, char comm[COMM_SIZE]);
bool task_read_times(struct task_id id, struct task_times *times);
bool task_times_from(int schedstat_fd, struct task_times *times);
/* Migrations stay 0 without `has_sched`. */
bool task_read_switches(const struct procfs *procfs, struct task_id id,
			struct task_switches *switches);

/* These give 0 if the thread is gone. `unused` lets the first serve selection_has_ancestor. */
u32 task_parent_of(const void *unused, u32 pid);
u32 task_pid_of(u32 tid);
/* Its id in its own pid namespace, or 0 if that is ours. */
u32 task_inner_tid(struct task_id id);
/* Fills in all but the cgroup. */
void task_read_attrs(struct task_id id, const struct task_stat *stat, struct attrs *attrs);
/* The earliest that it can have been born, on the events' clock. The latest is a tick later. */
u64 task_born_ns(const struct task_stat *stat);

/* For a process whose leader is not selected: reports group its threads under that one's name. */
MUST_USE struct error *task_send_process_name(u32 pid, u64 time_ns, struct sink *sink);

static inline bool task_is_dead(const struct task_stat *stat)
{
	return stat->letter == 'Z' || stat->letter == 'X';
}

/* The user and system time between two readings. A thread's birth is a reading of zeroes. */
static inline struct cpu_split task_split_since(const struct task_stat *now,
						struct cpu_split before)
{
	return (struct cpu_split){ sub_or_zero(now->user_ns, before.user_ns),
				   sub_or_zero(now->cpu_ns - now->user_ns, before.system_ns),
				   UNKNOWN_NS };
}
