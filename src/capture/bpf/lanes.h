/* The reader's side of the per-CPU rings of events. */
#pragma once

#include "capture/bpf/loader.h"
#include "stream/sorter.h"

struct lanes;

MUST_USE struct error *lanes_map(const struct sched_bpf *object, struct lanes **out);
void lanes_free(struct lanes *lanes);

/* Notes how far each lane is written. Notices that describe those events can be read after this. */
void lanes_mark(struct lanes *lanes);
/* Moves the marked events to `sorter`, with an EV_LOST for each lane that overflowed. */
void lanes_drain(struct lanes *lanes, struct sorter *sorter);
/* When the last overflow that was seen ended; 0 if there was none. */
u64 lanes_lost_until_ns(const struct lanes *lanes);
