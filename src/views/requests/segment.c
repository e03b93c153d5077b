#include "views/requests/segment.h"

#include <string.h>

static struct wait wait_of(const struct unblamed_wait *kept)
{
	u64 end_ns = kept->piece.end_ns;

	return (struct wait){ .start_ns = kept->start_ns,
			      .end_ns = end_ns,
			      .throttled_ns = kept->throttled ? end_ns - kept->start_ns : 0,
			      .pieces = &kept->piece,
			      .piece_count = 1,
			      .cpu = kept->piece.cpu };
}

static void add_part_of_block(struct segment *segment, struct evidence *evidence,
			      const struct span_part *part)
{
	struct block block = *part->span->block;
	struct block_shape shape = block_shape_of(evidence->model, part->thread, &block);
	const struct habits *habits = &blocks_of(evidence->blocks, part->thread)->habits;
	struct owner waker = owner_of_waker(evidence->model, &block.waker);
	u64 time_ns = part->time.to_ns - part->time.from_ns;
	struct waited_for *entry = waited_for_add(
		&segment->spent.waited_for,
		&(struct waited_for){
			.object = shape.object,
			.reason = shape.reason,
			.kind = block_kind_of(evidence->model, part->thread, habits, &shape),
			.time_ns = time_ns,
			.count = 1,
			.timeouts = shape.end == END_TIMER,
			.longest_ns = time_ns,
			.stack = block.stack,
			.waker_stack = block.waker_stack });

	block.start_ns = part->time.from_ns;
	block.end_ns = part->time.to_ns;
	if (object_is_lock(shape.object))
		locks_add_holders(evidence->locks, &block, &entry->owners);
	else if (waker.kind != OWNER_UNKNOWN)
		breakdown_add(&entry->owners, &waker, time_ns, 1);
}

void segment_add_part(struct segment *segment, struct evidence *evidence,
		      const struct span_part *part)
{
	const struct thread_span *span = part->span;

	segment->spent.state_ns[span->state] += part->time.to_ns - part->time.from_ns;
	if (span->block)
		add_part_of_block(segment, evidence, part);
	else if (span->wait && !part->blamed)
		vec_push(&segment->waits, (struct unblamed_wait){ part->time.from_ns,
								  { part->time.to_ns, span->cpu },
								  span->state == STATE_THROTTLED });
}

void segment_blame(struct segment *segment, struct blame *blame, const struct thread *thread,
		   u64 until_ns)
{
	size_t left = 0;

	vec_each(kept, &segment->waits) {
		struct wait wait = wait_of(kept);

		if (kept->start_ns < until_ns)
			blame_wait_later(blame, thread, &wait, &segment->behind);
		else
			segment->waits.at[left++] = *kept;
	}
	segment->waits.len = left;
}

void segment_merge(struct segment *into, const struct segment *more)
{
	spending_add(&into->spent, &more->spent);
	breakdown_merge(&into->behind, &more->behind);
	vec_each(kept, &more->waits)
		vec_push(&into->waits, *kept);
}

void segment_clear(struct segment *segment)
{
	vec_each(entry, &segment->spent.waited_for)
		breakdown_free(&entry->owners);
	if (segment->behind.at)
		breakdown_free(&segment->behind);
	memset(segment->spent.state_ns, 0, sizeof(segment->spent.state_ns));
	segment->spent.waited_for.len = segment->waits.len = 0;
}

void segment_free(struct segment *segment)
{
	spending_free(&segment->spent);
	breakdown_free(&segment->behind);
	vec_free(&segment->waits);
}
