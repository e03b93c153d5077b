/*
 * Who held one CPU lately, turn by turn. Short ranges are read at once. Long ones, which come from
 * long run queues, are read many at a time, at a cost that does not depend on their length.
 */
#pragma once

#include "analysis/shares.h"

struct turn {
	u64 start_ns;
	u64 idle_ns; /* how long the CPU had certainly been idle by then */
	u32 owner;   /* an owner id */
};

/* A range whose owners are to be added to an account. */
struct log_query {
	struct window range;
	u32 first; /* its turns */
	u32 last;
	u32 account;
};

/* Where the answers to queries go. */
struct log_account {
	struct breakdown *into; /* one of these two; neither once the answer is not wanted */
	struct shares *totals;
	u32 waiter_tid;
	u32 row; /* used while the queries are answered */
};

/* A zeroed one is empty. */
struct cpu_log {
	VEC(struct turn) turns; /* the last has no owner, and only marks the end */
	VEC(struct log_query) queries;
};

static inline u64 cpu_log_until_ns(const struct cpu_log *log)
{
	return log->turns.len ? log->turns.at[log->turns.len - 1].start_ns : 0;
}

/* The part must start where the log ends, or earlier. Returns whether it took a turn. */
bool cpu_log_add(struct cpu_log *log, struct window part, u32 owner, bool idle);
/* Drops the turns that have ended by `time_ns`. No query may be waiting. */
void cpu_log_drop_until(struct cpu_log *log, u64 time_ns);
void cpu_log_free(struct cpu_log *log);

/* The part of `range` that the log covers, which may be empty. */
struct window cpu_log_clip(const struct cpu_log *log, struct window range);
u64 cpu_log_idle_ns(const struct cpu_log *log, struct window range);
/* The next three take a range that the log covers. This one locates it. */
struct log_query cpu_log_find(const struct cpu_log *log, struct window range);
void cpu_log_read(const struct cpu_log *log, struct owner_ids *ids, const struct log_query *query,
		  const struct log_account *account);
/*
 * Answers and removes `queries`. Where their turns have too many owners to name, those with under
 * a sixteenth of the time are grouped by process, then by name, then by cgroup.
 */
void cpu_log_answer(struct cpu_log *log, struct owner_ids *ids, struct log_account *accounts);

/* Adds to an account. A thread cannot have waited behind itself, so that is unknown time. */
void log_account_add(const struct log_account *account, struct owner_ids *ids, u32 owner,
		     u64 time_ns, u64 count);
