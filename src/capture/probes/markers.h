/* Turns the hits of uprobes into EV_MARKER events. All calls but open do nothing with NULL. */
#pragma once

#include "capture/bpf/loader.h"
#include "stream/sorter.h"

/* Before the programs are loaded. Unless the request has probes, leaves ours out and gives NULL. */
struct marker_capture *markers_open(struct sched_bpf *object,
				    const struct capture_request *request);
void markers_close(struct marker_capture *markers);

/* After loading. Consuming `notices` will add markers to `*sorter`. */
MUST_USE struct error *markers_connect(struct marker_capture *markers, struct ring_buffer *notices,
				       struct sorter **sorter);
/* Tells of a process that has a traced thread. Repeats are cheap. */
void markers_add_process(struct marker_capture *markers, u32 pid);
/* Probes the command and the processes so far, before the window opens. */
MUST_USE struct error *markers_start(struct marker_capture *markers);
/* Probes code that has turned up since, and defines names. Call it before releasing events. */
MUST_USE struct error *markers_poll(struct marker_capture *markers, struct sink *sink);
/* Notes on dropped hits and on probes that were never found. */
MUST_USE struct error *markers_finish(struct marker_capture *markers, struct sink *sink);
