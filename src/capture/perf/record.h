/* What the perf backend learns of a thread, from the kernel's records or by sampling /proc. */
#pragma once

#include <string.h>

#include "stream/sorter.h"

enum record_kind {
	RECORD_SWITCH, /* to `state`, which is STATE_RUNNING for a switch-in */
	RECORD_FORK,
	RECORD_EXIT,
	RECORD_RENAME,
	RECORD_EXEC,
	RECORD_LOST,
	RECORD_PROFILE,
	/* From samples: */
	RECORD_TIMES,
	RECORD_FOUND, /* in `state`, or gone if that is STATE_DEAD */
};

/* The sorter carries it as an event, which works because the sorter reads only the time. */
struct task_record {
	u64 time_ns;
	u32 tid;
	u32 pid;
	u16 cpu;
	u8 kind;
	u8 state;
	union {
		u32 parent_tid;
		u32 site;
		char comm[COMM_SIZE];
		struct {
			u64 until_ns;
			u64 count;
		} lost;
		struct {
			u64 cpu_ns;
			u64 run_delay_ns;
		} times;
	};
};

_Static_assert(sizeof(struct task_record) == sizeof(struct event), "the sorter copies events");

static inline void record_queue(struct sorter *sorter, u32 queue, const struct task_record *record)
{
	struct event carrier;

	memcpy(&carrier, record, sizeof(carrier));
	sorter_add(sorter, queue, &carrier);
}

static inline struct task_record record_from(const struct event *carrier)
{
	struct task_record record;

	memcpy(&record, carrier, sizeof(record));
	return record;
}
