/* Turns what the programs say about threads into events. */
#pragma once

#include "bpf/shared.h"
#include "stream/sorter.h"

/* The time by which threads' totals were changed to equal their lifetimes. */
struct misfit {
	u64 padded_ns;
	u64 trimmed_ns;
};

/*
 * Sends a reading as EV_TOTALS, with its open interval closed at `until_ns` if it is alive. Adds to
 * `misfit`.
 */
MUST_USE struct error *notices_send_totals(const struct reading *reading,
					   const struct window *window, u64 until_ns,
					   bool histogram, struct misfit *misfit,
					   struct sink *sink);

/* These queue events, none later than `end_ns`. */
void notices_queue_description(const struct description *description, u64 end_ns,
			       struct sorter *sorter);

/* The object of a thread that was found blocked. It goes just ahead of the thread's EV_BEGIN. */
void notices_queue_object(const struct description *description, u64 object, u32 holder_tid,
			  struct sorter *sorter);
void notices_queue_event(const struct event *event, struct sorter *sorter);

enum scan_purpose {
	SCAN_SELECT,  /* announce the threads that the scan selected */
	SCAN_RESTATE, /* say again what every thread is and does, after a loss */
	SCAN_SNAPSHOT,
	SCAN_FINAL, /* also close what the events leave open */
};

void notices_queue_reading(const struct reading *reading, const struct window *window,
			   enum scan_purpose purpose, struct sorter *sorter);
