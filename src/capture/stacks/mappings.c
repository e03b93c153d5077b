#include "capture/stacks/mappings.h"

#include <bpf/libbpf.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "capture/perf_ring.h"

enum { RING_BYTES = 512 << 10 };

struct change {
	u64 time_ns;
	u64 order;
	u32 type; /* PERF_RECORD_MMAP2, _FORK, _COMM for an exec, or _LOST */
	u32 pid;
	u32 parent_pid;
	struct mapping mapping;
	char *path;
};

struct mapping_ring {
	int fd;
	struct perf_event_mmap_page *page;
};

struct mapping_feed {
	VEC(struct mapping_ring) rings;
	s64 clock_offset_ns;
	VEC(struct change) changes; /* in time order */
	size_t applied;
	u64 count;
};

/*
 * Build ids are not asked for: on many kernels that flag leaks into the records of other perf
 * sessions, and spoils them.
 */
static int open_event(int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	return perf_event_open(&attr, -1, cpu);
}

struct mapping_feed *mapping_feed_new(s64 clock_offset_ns)
{
	struct mapping_feed *feed = NEW(struct mapping_feed);

	feed->clock_offset_ns = clock_offset_ns;
	return feed;
}

bool mapping_feed_listen(struct mapping_feed *feed)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = open_event(cpu);
		void *page = fd < 0 ? NULL : perf_ring_map(fd, RING_BYTES);

		if (page)
			vec_push(&feed->rings, (struct mapping_ring){ fd, page });
		else if (fd >= 0)
			close(fd);
	}
	return feed->rings.len;
}

void mapping_feed_close(struct mapping_feed *feed)
{
	if (!feed)
		return;
	vec_each(ring, &feed->rings) {
		perf_ring_unmap(ring->page);
		close(ring->fd);
	}
	for (size_t i = feed->applied; i < feed->changes.len; i++)
		free(feed->changes.at[i].path);
	vec_free(&feed->rings);
	vec_free(&feed->changes);
	free(feed);
}

static void parse_mapping(struct cursor *body, struct change *change)
{
	struct mapping *mapping = &change->mapping;

	cursor_u32(body); /* tid */
	mapping->start = cursor_u64(body);
	mapping->length = cursor_u64(body);
	mapping->offset = cursor_u64(body);
	cursor_u64(body); /* device */
	mapping->inode = cursor_u64(body);
	cursor_take(body, 16); /* generation, protection, flags */
	mapping->path = change->path = xstrdup(cursor_string(body));
	mapping->mapped_unix_ns = change->time_ns + clock_ns(CLOCK_REALTIME) - clock_now_ns();
}

void mapping_feed_add(struct mapping_feed *feed, const struct perf_event_header *header)
{
	struct cursor body =
		cursor_over(header + 1, header->size - sizeof(*header), BYTE_ORDER == BIG_ENDIAN);
	struct change change = { .type = header->type, .order = feed->count++ };
	bool is_exec =
		header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC);

	memcpy(&change.time_ns, body.end - sizeof(u64), sizeof(u64));
	change.time_ns += (u64)feed->clock_offset_ns;
	change.pid = cursor_u32(&body);
	if (header->type == PERF_RECORD_FORK)
		change.parent_pid = cursor_u32(&body);
	else if (header->type == PERF_RECORD_MMAP2)
		parse_mapping(&body, &change);
	else if (!is_exec && header->type != PERF_RECORD_LOST)
		return;
	vec_push(&feed->changes, change);
}

static void add_record(void *feed, const struct perf_event_header *header)
{
	mapping_feed_add(feed, header);
}

static int earliest_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->order, b->order);
}

void mapping_feed_read(struct mapping_feed *feed)
{
	if (feed->applied) {
		feed->changes.len -= feed->applied;
		memmove(feed->changes.at, feed->changes.at + feed->applied,
			feed->changes.len * sizeof(struct change));
		feed->applied = 0;
	}
	vec_each(ring, &feed->rings)
		perf_ring_read(ring->page, add_record, feed);
	vec_sort(&feed->changes, earliest_first);
}

static void apply(const struct change *change, struct symbols *symbols)
{
	if (change->type == PERF_RECORD_LOST)
		symbols_doubt(symbols);
	else if (!change->pid) /* outside our pid namespace */
		return;
	else if (change->type == PERF_RECORD_FORK)
		symbols_fork(symbols, change->parent_pid, change->pid);
	else if (change->type == PERF_RECORD_COMM)
		symbols_exec(symbols, change->pid);
	else
		symbols_map(symbols, change->pid, &change->mapping);
}

void mapping_feed_apply(struct mapping_feed *feed, struct symbols *symbols, u64 until_ns)
{
	while (feed->applied < feed->changes.len &&
	       feed->changes.at[feed->applied].time_ns <= until_ns) {
		struct change *change = &feed->changes.at[feed->applied++];

		apply(change, symbols);
		free(change->path);
	}
}
