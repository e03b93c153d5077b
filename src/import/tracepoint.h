/* A kernel event as another tool recorded it: what every reader yields, whatever its format. */
#pragma once

#include <string.h>

#include "base/vec.h"
#include "core/event.h"

enum tracepoint_kind {
	TP_NONE,
	TP_SWITCH, /* `tid` leaves in state `value` to `other_tid` */
	TP_WAKING, /* the three wakeups are of `tid`, onto `to_cpu`; they failed if `value` is 0 */
	TP_WAKEUP,
	TP_WAKEUP_NEW,
	TP_MIGRATE,
	TP_FORK,    /* `other_tid` creates `tid` */
	TP_NEWTASK, /* `value` holds the clone flags */
	TP_EXEC,    /* `other_tid` is the old tid */
	TP_RENAME,
	TP_IRQ_ENTRY, /* `value` is the number or the vector */
	TP_IRQ_EXIT,
	TP_SOFTIRQ_ENTRY,
	TP_SOFTIRQ_EXIT,
	TP_TIMER_ENTRY,
	TP_TIMER_EXIT,
	TP_STATEDUMP,	   /* `value` is LTTng's status */
	TP_BLOCKED_REASON, /* Android's; `value` is 1 for I/O wait, and `stack` is the caller */
	TP_OTHER,	   /* any other event, of which only `current` matters */
	TP_LOST,
	TP_SWITCH_IN, /* as TP_SWITCH, from a task that is not known */
	/* An application's own events, on `current`. `value` is a TEXT_MARKER id. */
	TP_SPAN_BEGIN,
	TP_SPAN_END,
	TP_INSTANT,
	TP_PROBE,      /* becomes one of the three above */
	TP_USER_EVENT, /* an instant from a second tracer, which may have run for longer */
	/* perf's own records, whose ids are those of perf's pid namespace. */
	TP_PERF_IN,
	TP_PERF_OUT, /* to `other_tid`, if known; `value` is 1 if `tid` is still runnable */
	TP_PERF_COMM,
	TP_PERF_FORK,
	TP_PERF_EXIT,
	TP_PROFILE, /* a timer found `tid` running, at `stack` */
	TP_KIND_COUNT
};

_Static_assert(TP_KIND_COUNT <= 32, "sets of kinds are bits of a u32");

/* What the CPU was serving. */
enum context { CONTEXT_UNKNOWN, CONTEXT_THREAD, CONTEXT_SOFTIRQ, CONTEXT_HARDIRQ };

/* The parts of a tracepoint that come from its payload: first the numbers, then the names. */
enum role {
	ROLE_TID,
	ROLE_OTHER_TID,
	ROLE_PID,
	ROLE_VALUE,
	ROLE_PRIO,
	ROLE_OTHER_PRIO,
	ROLE_FROM_CPU,
	ROLE_TO_CPU,
	ROLE_COMM,
	ROLE_OTHER_COMM,
	ROLE_COUNT
};

struct tracepoint {
	u64 time_ns;
	u32 current;	 /* the task that was on the CPU, or TID_NONE */
	u32 current_pid; /* 0 if unknown */
	u32 stack;	 /* a TEXT_STACK id */
	u32 sequence;	 /* its place in the file, which decides between equal times */
	u16 cpu;
	u8 kind;
	u8 context;
	union {
		struct {
			u32 tid;
			u32 other_tid;
			u32 pid; /* of `tid`; 0 if unknown */
			u32 value;
			s32 prio;
			s32 other_prio;
			u32 from_cpu;
			u32 to_cpu;
		};
		u32 numbers[ROLE_COMM];
	};
	union {
		struct {
			char comm[COMM_SIZE];	    /* padded with NULs; empty if unknown */
			char other_comm[COMM_SIZE]; /* in a wakeup, that of `current` */
		};
		char names[ROLE_COUNT - ROLE_COMM][COMM_SIZE];
		struct {
			u64 from_ns;
			u64 until_ns;
			u64 count;
		} lost;
	};
};

typedef VEC(struct tracepoint) tracepoint_vec;

static inline struct tracepoint tracepoint_blank(enum tracepoint_kind kind)
{
	return (struct tracepoint){ .kind = kind,
				    .current = TID_NONE,
				    .cpu = CPU_NONE,
				    .tid = TID_NONE,
				    .other_tid = TID_NONE,
				    .value = 1,
				    .prio = PRIO_NONE,
				    .other_prio = PRIO_NONE,
				    .from_cpu = CPU_NONE,
				    .to_cpu = CPU_NONE };
}

/* These do not widen the window: perf describes threads before it traces them, even at time 0. */
static inline bool tracepoint_is_timeless(enum tracepoint_kind kind)
{
	return BIT(kind) &
	       (BIT(TP_NONE) | BIT(TP_PERF_COMM) | BIT(TP_PERF_FORK) | BIT(TP_USER_EVENT));
}

/* Sets a name that is still blank, from bytes that end at a NUL or after `size`. */
static inline void tracepoint_set_name(struct tracepoint *tp, enum role role, const char *bytes,
				       size_t size)
{
	char *name = tp->names[role - ROLE_COMM];

	for (size_t i = 0; i < size && i < COMM_SIZE - 1 && bytes[i]; i++)
		name[i] = bytes[i];
}

/* From the `common_flags` field: 0x08 is a hardirq, 0x10 a softirq and 0x40 an NMI. */
static inline enum context tracepoint_context(u64 flags)
{
	return flags & 0x48 ? CONTEXT_HARDIRQ : flags & 0x10 ? CONTEXT_SOFTIRQ : CONTEXT_THREAD;
}

/* The kind of an event such as "sched_switch" or "sched:sched_switch", or TP_NONE. */
enum tracepoint_kind tracepoint_kind_of(const char *name, size_t length);
/* What a field of such an event holds, by the kernel's or LTTng's name; ROLE_COUNT if nothing. */
enum role tracepoint_role_of(enum tracepoint_kind kind, const char *field);
