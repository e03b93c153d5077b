/* The ring buffer of a perf event. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "core/types.h"

int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu);
/* `bytes` is a power of two, and at least a page. Returns NULL if it cannot be mapped. */
struct perf_event_mmap_page *perf_ring_map(int fd, size_t bytes);
void perf_ring_unmap(struct perf_event_mmap_page *ring);
/* Lends each new record to `take`. Returns the least room that the kernel had until they were read.
 */
u64 perf_ring_read(struct perf_event_mmap_page *ring,
		   void (*take)(void *context, const struct perf_event_header *record),
		   void *context);
