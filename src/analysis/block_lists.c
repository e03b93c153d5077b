/* A thread's block totals, regrouped into the lists that reports show. */
#include "analysis/blocks.h"

/* Past this many, a list no longer tells objects apart. */
enum { MAX_LISTED_OBJECTS = 64 };

void blocked_on_add(blocked_on_vec *reasons, const struct blocked_on *more)
{
	size_t at = 0;

	if (!more->time_ns)
		return;
	while (at < reasons->len && reasons->at[at].reason != more->reason)
		at++;

	struct blocked_on *entry = vec_slot(reasons, at);

	entry->reason = more->reason;
	entry->time_ns += more->time_ns;
	entry->count += more->count;
	entry->timeouts += more->timeouts;
}

static int by_falling_time(const void *left, const void *right)
{
	const struct blocked_on *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->reason, b->reason);
}

void blocked_on_sort(blocked_on_vec *reasons)
{
	vec_sort(reasons, by_falling_time);
}

static u64 timeouts_of(const struct block_total *total)
{
	return total->shape.end == END_TIMER || total->shape.end == END_ALARM ? total->count : 0;
}

void blocks_add_reasons(const struct blocks *blocks, const struct thread *thread,
			blocked_on_vec *into)
{
	vec_each(total, &blocks_of(blocks, thread)->totals)
		blocked_on_add(into, &(struct blocked_on){ total->shape.reason, total->time_ns,
							   total->count, timeouts_of(total) });
}

void blocks_add_wakers(const struct blocks *blocks, const struct thread *thread,
		       struct breakdown *into)
{
	vec_each(total, &blocks_of(blocks, thread)->totals)
		blocks_read_wakers(blocks, total, into);
}

/* Each client has a socket, and each thread an epoll instance or a Java parker, of its own. */
static bool tells_nothing_apart(const struct waited_for *entry)
{
	u8 kind = object_kind(entry->object);

	return (kind == OBJECT_SOCKET && object_has(entry->object, OBJECT_ACCEPTED)) ||
	       kind == OBJECT_POLL || entry->kind == BLOCK_SAFEPOINT || entry->kind == BLOCK_LATCH;
}

static struct waited_for *entry_for(waited_for_vec *list, const struct waited_for *like)
{
	u64 object = like->object;
	bool alike = tells_nothing_apart(like);

	vec_each(entry, list) {
		bool full = entry - list->at >= MAX_LISTED_OBJECTS;

		if (entry->kind == like->kind && entry->reason == like->reason &&
		    (entry->object == object ||
		     ((alike || full) && entry->object >> 48 == object >> 48)))
			return entry;
	}
	vec_push(list, (struct waited_for){ object, .reason = like->reason, .kind = like->kind });
	return &list->at[list->len - 1];
}

struct waited_for *waited_for_add(waited_for_vec *list, const struct waited_for *more)
{
	struct waited_for *entry = entry_for(list, more);

	entry->several |= more->several || entry->object != more->object;
	entry->time_ns += more->time_ns;
	entry->count += more->count;
	entry->timeouts += more->timeouts;
	if (more->longest_ns > entry->longest_ns) {
		entry->longest_ns = more->longest_ns;
		entry->stack = more->stack;
		entry->waker_stack = more->waker_stack ?: entry->waker_stack;
	}
	breakdown_merge_untagged(&entry->owners, &more->owners);
	return entry;
}

void waited_for_add_total(waited_for_vec *list, const struct blocks *blocks,
			  const struct block_total *total, enum block_kind kind)
{
	AUTO_BREAKDOWN struct breakdown owners = blocks_owners(blocks, total);

	waited_for_add(list, &(struct waited_for){ total->shape.object, total->several,
						   total->shape.reason, kind, total->time_ns,
						   total->count, timeouts_of(total),
						   total->longest.to_ns - total->longest.from_ns,
						   total->stack, total->waker_stack, owners });
}

void blocks_add_objects(const struct blocks *blocks, const struct thread *thread,
			waited_for_vec *into)
{
	vec_each(total, &blocks_of(blocks, thread)->totals)
		waited_for_add_total(into, blocks, total, blocks_kind(blocks, thread, total));
}

static int longer_first(const void *left, const void *right)
{
	const struct waited_for *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->object, b->object);
}

void waited_for_sort(waited_for_vec *list)
{
	vec_sort(list, longer_first);
	vec_each(entry, list)
		breakdown_sort(&entry->owners);
}

void waited_for_free(waited_for_vec *list)
{
	vec_each(entry, list)
		breakdown_free(&entry->owners);
	vec_free(list);
}
