#include "capture/perf_ring.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_mmap_page *perf_ring_map(int fd, size_t bytes)
{
	void *ring = mmap(NULL, (size_t)getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			  fd, 0);

	return ring == MAP_FAILED ? NULL : ring;
}

void perf_ring_unmap(struct perf_event_mmap_page *ring)
{
	if (ring)
		munmap(ring, ring->data_offset + ring->data_size);
}

u64 perf_ring_read(struct perf_event_mmap_page *ring,
		   void (*take)(void *context, const struct perf_event_header *record),
		   void *context)
{
	const u8 *data = (const u8 *)ring + ring->data_offset;
	u64 head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
	u64 joined[(1 << 16) / sizeof(u64)];

	for (u64 at = tail, size; at < head; at += size) {
		size_t offset = at & (ring->data_size - 1), before_wrap = ring->data_size - offset;
		const struct perf_event_header *record = (const void *)(data + offset);

		size = max_u64(record->size, sizeof(*record));
		if (size > before_wrap) {
			memcpy((u8 *)joined + before_wrap, data, size - before_wrap);
			record = memcpy(joined, record, before_wrap);
		}
		take(context, record);
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_SEQ_CST);
	return sub_or_zero(ring->data_size,
			   __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) - tail);
}
