/* One row of a timeline: spans that follow each other without a gap. Short ones can be merged. */
#pragma once

#include "base/vec.h"
#include "core/event.h"

/* The states of a CPU's tracks. A thread's track has those of `enum state`. */
enum cpu_use {
	USE_UNKNOWN = STATE_UNKNOWN,
	USE_BUSY = STATE_RUNNING,
	USE_IDLE,
	USE_UNTRACED,
	USE_HARDIRQ,
	USE_SOFTIRQ,
};

/* The state of a span that stands for many short ones. Their time in each state is kept. */
enum { SPAN_MIXED = STATE_COUNT };

#define WHO_NONE 0xffffffffU

struct track_span {
	u64 start_ns;
	/* A thread's index: the holder of a CPU, or a waker. For an interrupt, its number. */
	u32 who;
	union {
		u32 site; /* off the CPU: see sites.h */
		u32 mix;  /* for SPAN_MIXED: an index in `mixes` */
	};
	u16 cpu;
	u8 state;
	u8 reason;
	u8 waker_kind;
	bool spared; /* stays whole, however short */
};

struct mix {
	u64 state_ns[STATE_COUNT];
};

struct track {
	VEC(struct track_span) spans;
	VEC(struct mix) mixes;
	u64 end_ns;
};

/* Appends a span. A gap before it becomes unknown time; an overlap is cut from it. */
void track_add(struct track *track, struct track_span span, u64 end_ns);
void track_free(struct track *track);

static inline u64 track_span_end(const struct track *track, size_t index)
{
	return index + 1 < track->spans.len ? track->spans.at[index + 1].start_ns : track->end_ns;
}

static inline u64 track_span_ns(const struct track *track, size_t index)
{
	return track_span_end(track, index) - track->spans.at[index].start_ns;
}

/* The first span that ends after `time_ns`, or the number of spans. */
size_t track_find(const struct track *track, u64 time_ns);
/* The same, but faster where the answer is `hint` or soon after it. */
size_t track_find_near(const struct track *track, u64 time_ns, size_t hint);
/* How much of span `index` lies in a range. */
u64 track_overlap_ns(const struct track *track, size_t index, u64 from_ns, u64 to_ns);
/* The time in each state within a range. A mixed span at either end counts in proportion. */
struct mix track_totals(const struct track *track, u64 from_ns, u64 to_ns);

/* The track's size, in plain spans. */
size_t track_weight(const struct track *track);
/* Merges runs of spans shorter than `grain_ns`. */
void track_coarsen(struct track *track, u64 grain_ns);
