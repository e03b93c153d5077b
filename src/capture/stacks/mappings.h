/*
 * Follows what all processes map, fork and exec, through perf's side-band records. A short-lived
 * process is gone before its /proc/PID/maps could be read.
 */
#pragma once

#include <linux/perf_event.h>

#include "sym/symbols.h"

/* The records' clock lacks the offset of our time namespace. */
struct mapping_feed *mapping_feed_new(s64 clock_offset_ns);
/* Has the kernel send the records of all processes. False if perf events are refused. */
bool mapping_feed_listen(struct mapping_feed *feed);
void mapping_feed_close(struct mapping_feed *feed);

/* Adds a record from another ring, whose last word is its time. It counts from the next read. */
void mapping_feed_add(struct mapping_feed *feed, const struct perf_event_header *header);
/* Takes what the kernel has written. */
void mapping_feed_read(struct mapping_feed *feed);
/* Tells `symbols` of what was read and happened up to `until_ns`. */
void mapping_feed_apply(struct mapping_feed *feed, struct symbols *symbols, u64 until_ns);
