/*
 * Follows what all processes map, fork and exec, through perf's side-band records. A short-lived
 * process is gone before its /proc/PID/maps could be read.
 */
#pragma once

#include "sym/symbols.h"

/* NULL if perf events are refused. Their clock lacks the offset of our time namespace. */
struct mapping_feed *mapping_feed_open(s64 clock_offset_ns);
void mapping_feed_close(struct mapping_feed *feed);

/* Takes what the kernel has written. */
void mapping_feed_read(struct mapping_feed *feed);
/* Tells `symbols` of what was read and happened up to `until_ns`. */
void mapping_feed_apply(struct mapping_feed *feed, struct symbols *symbols, u64 until_ns);
