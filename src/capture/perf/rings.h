/* The perf events, and the ring buffer per CPU that they write their records to. */
#pragma once

#include "capture/perf/profile.h"
#include "capture/perf/record.h"
#include "capture/perf_ring.h"

enum rings_scope {
	SCOPE_THREADS,	   /* the attached threads alone */
	SCOPE_DESCENDANTS, /* and all that they create */
	SCOPE_MACHINE,	   /* every thread, with nothing to attach */
};

struct perf_event_fd {
	int fd;
	u64 lost; /* as last read */
};

struct cpu_ring {
	u16 cpu;
	struct perf_event_mmap_page *page;
	VEC(struct perf_event_fd) events; /* the first owns the buffer */
	u64 last_ns;			  /* of the last record */
};

struct cpu_rings {
	enum rings_scope scope;
	VEC(struct cpu_ring) rings;
	struct perf_event_attr attr;
	size_t size;	     /* of each buffer's data */
	s64 clock_offset_ns; /* of our time namespace, which the kernel's stamps ignore */
	u64 file_limit;
	size_t events_after_pruning;
	struct perf_profile profile;
};

/* Call rings_close even if this fails. */
MUST_USE struct error *rings_open(struct cpu_rings *rings, enum rings_scope scope,
				  const struct capture_request *request);
void rings_close(struct cpu_rings *rings);
/* Makes the epoll set readable when a buffer is filling up. Returns 0 or an errno. */
int rings_watch(const struct cpu_rings *rings, int epoll_fd);

/* Starts following a thread, on all CPUs or none. Returns 0 or an errno. */
int rings_attach(struct cpu_rings *rings, u32 tid);
/* Closes the events whose threads and descendants have all ended, once there may be many. */
void rings_prune(struct cpu_rings *rings);

/* Moves the records to `sorter`, each ring in its own queue from 1 up. */
void rings_drain(struct cpu_rings *rings, struct sorter *sorter);
