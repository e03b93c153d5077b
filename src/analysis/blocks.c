#include "analysis/blocks.h"

/* Past this many, a thread's totals no longer tell objects apart; the last takes any shape. */
enum { MAX_NAMED_TOTALS = 40 };

struct blocks {
	struct observer observer;
	struct model *model;
	const struct locks *locks;
	struct owner_ids *ids;		   /* NULL if owners are not kept */
	VEC(struct thread_blocks) threads; /* by thread index */
};

static struct blocks *blocks_from(struct observer *observer)
{
	return container_of(observer, struct blocks, observer);
}

static u64 without_identity(u64 object)
{
	return object >> 48 << 48;
}

static bool takes(const struct block_total *total, const struct block_shape *shape, u32 peer_pid,
		  bool full)
{
	const struct block_shape *own = &total->shape;

	if (own->reason != shape->reason || own->state != shape->state || own->end != shape->end ||
	    own->timed_futex != shape->timed_futex ||
	    without_identity(own->object) != without_identity(shape->object))
		return false;
	if (own->object == shape->object || (full && total->several))
		return true;
	return object_kind(shape->object) == OBJECT_SOCKET &&
	       (object_has(shape->object, OBJECT_ACCEPTED) ||
		(peer_pid && peer_pid == total->peer_pid));
}

static struct block_total *total_for(struct thread_blocks *own, const struct block_shape *shape,
				     u32 peer_pid)
{
	bool full = own->totals.len >= MAX_NAMED_TOTALS;

	vec_each(total, &own->totals)
		if (takes(total, shape, peer_pid, false))
			return total;
	for (size_t i = MAX_NAMED_TOTALS; i < own->totals.len; i++)
		if (takes(&own->totals.at[i], shape, peer_pid, true))
			return &own->totals.at[i];
	if (own->totals.len == MAX_BLOCK_TOTALS)
		return &own->totals.at[MAX_BLOCK_TOTALS - 1];
	/* Most threads have one or two, and there may be very many threads. */
	if (own->totals.len == own->totals.cap) {
		own->totals.cap = own->totals.cap ? own->totals.cap * 2 : 1;
		own->totals.at =
			xreallocarray(own->totals.at, own->totals.cap, sizeof(struct block_total));
	}
	own->totals.at[own->totals.len] = (struct block_total){
		.shape =
			own->totals.len < MAX_BLOCK_TOTALS - 1 ? *shape : (struct block_shape){ 0 },
		.several = full,
		.peer_pid = peer_pid,
	};
	return &own->totals.at[own->totals.len++];
}

/* A timeout after which the thread tries the futex again is credited to whoever ends the wait. */
static void credit_owners(const struct blocks *blocks, struct thread_blocks *own,
			  struct block_total *total, const struct block *block)
{
	u64 time_ns = block->end_ns - block->start_ns;
	bool retry = block->reason == REASON_FUTEX && block->waker.kind == WAKER_TIMER;
	u32 waker = owner_id_of_waker(blocks->ids, &block->waker);

	if (block->first_try_ns == block->start_ns)
		own->retried_ns = 0;
	if (waker != OWNER_ID_UNKNOWN)
		shares_add(&total->wakers, blocks->ids, waker,
			   retry ? 0 : time_ns + own->retried_ns, 1);
	own->retried_ns = retry ? own->retried_ns + time_ns : 0;
	if (!object_is_lock(total->shape.object))
		return;
	if (!total->holders)
		total->holders = NEW(struct breakdown);
	locks_add_holders(blocks->locks, block, total->holders);
}

static u32 peer_pid_of(const struct model *model, const struct block_shape *shape,
		       const struct waker *waker)
{
	const struct thread *peer =
		shape->object && waker->kind == WAKER_THREAD ? model_find(model, waker->tid) : NULL;

	return peer ? peer->pid : 0;
}

static void count_burst(struct thread_blocks *own, const struct thread *thread,
			const struct block *block)
{
	struct bursts *bursts = &own->bursts;
	u64 ran_ns = thread->totals.state_ns[STATE_RUNNING] - own->ran_before_burst_ns;

	bursts->count += !!own->burst_start_ns;
	if (own->burst_start_ns && ran_ns >= LONG_BURST_NS) {
		bursts->long_ns += ran_ns;
		if (bursts->long_count++ < MAX_LONG_BURSTS)
			vec_push(&bursts->long_ones,
				 (struct window){ own->burst_start_ns, block->start_ns });
	}
	own->burst_start_ns = block->end_ns;
	own->ran_before_burst_ns += ran_ns;
}

static void on_block(struct observer *observer, struct thread *thread, const struct block *block)
{
	struct blocks *blocks = blocks_from(observer);
	struct thread_blocks *own = vec_slot(&blocks->threads, thread->index);
	struct block_shape shape = block_shape_of(blocks->model, thread, block);
	struct block_total *total =
		total_for(own, &shape, peer_pid_of(blocks->model, &shape, &block->waker));
	u64 time_ns = block->end_ns - block->start_ns;

	habits_learn(&own->habits, block);
	total->time_ns += time_ns;
	total->count++;
	total->several |= total->shape.object != shape.object;
	if (time_ns > total->longest.to_ns - total->longest.from_ns) {
		total->longest = (struct window){ block->start_ns, block->end_ns };
		total->stack = block->stack;
		total->waker_stack = block->waker_stack;
		if (total->shape.object)
			total->shape.object = shape.object;
	}
	if (blocks->ids)
		credit_owners(blocks, own, total, block);
	if (block->reason == REASON_POLL)
		count_burst(own, thread, block);
	own->left_open = block->open;
	if (block->open && !own->open)
		own->open = NEW(struct block);
	if (block->open)
		*own->open = *block;
	own->last_total = (u8)(total - own->totals.at);
}

static void on_event(struct observer *observer, const struct event *event)
{
	struct blocks *blocks = blocks_from(observer);
	const struct window *window = &blocks->model->window;
	const struct thread *thread =
		event->kind == EV_RECLAIM ? model_find(blocks->model, event->tid) : NULL;

	if (!thread || event->reclaim.kind != RECLAIM_LIMIT ||
	    !window_holds(window, event->time_ns))
		return;

	struct thread_blocks *own = vec_slot(&blocks->threads, thread->index);

	own->limit_reclaims++;
	own->limit_bytes = event->reclaim.limit_bytes;
}

static void thread_blocks_free(struct thread_blocks *own)
{
	vec_each(total, &own->totals) {
		shares_free(&total->wakers);
		if (total->holders)
			breakdown_free(total->holders);
		free(total->holders);
	}
	free(own->open);
	vec_free(&own->totals);
	vec_free(&own->bursts.long_ones);
	*own = (struct thread_blocks){ 0 };
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	thread_blocks_free(vec_slot(&blocks_from(observer)->threads, thread->index));
}

struct blocks *blocks_new(struct model *model, const struct locks *locks, bool owners)
{
	struct blocks *blocks = NEW(struct blocks);

	*blocks = (struct blocks){
		.observer = { .block = on_block, .event = on_event, .forget = on_forget },
		.model = model,
		.locks = locks,
		.ids = owners ? owner_ids_new(model) : NULL
	};
	model_observe(model, &blocks->observer);
	return blocks;
}

void blocks_free(struct blocks *blocks)
{
	if (!blocks)
		return;
	vec_each(own, &blocks->threads)
		thread_blocks_free(own);
	vec_free(&blocks->threads);
	if (blocks->ids)
		owner_ids_free(blocks->ids);
	free(blocks);
}

const struct thread_blocks *blocks_of(const struct blocks *blocks, const struct thread *thread)
{
	static const struct thread_blocks none;

	return thread->index < blocks->threads.len ? &blocks->threads.at[thread->index] : &none;
}

enum block_kind blocks_kind(const struct blocks *blocks, const struct thread *thread,
			    const struct block_total *total)
{
	return total->overruled ? total->overruled - 1U
				: block_kind_of(blocks->model, thread,
						&blocks_of(blocks, thread)->habits, &total->shape);
}

void blocks_overrule(struct blocks *blocks, const struct thread *thread, u64 mask,
		     enum block_kind kind)
{
	struct thread_blocks *own = vec_slot(&blocks->threads, thread->index);

	for (size_t i = 0; i < own->totals.len; i++)
		if (mask >> i & 1)
			own->totals.at[i].overruled = kind + 1;
}

void blocks_read_wakers(const struct blocks *blocks, const struct block_total *total,
			struct breakdown *into)
{
	shares_read(&total->wakers, blocks->ids, total->shape.reason, into);
}

struct breakdown blocks_owners(const struct blocks *blocks, const struct block_total *total)
{
	struct breakdown owners = { 0 };

	if (total->holders)
		breakdown_merge(&owners, total->holders);
	else
		shares_read(&total->wakers, blocks->ids, 0, &owners);
	return owners;
}

struct block_split blocks_split(const struct blocks *blocks, const struct thread *thread)
{
	struct block_split split = { 0 };

	vec_each(total, &blocks_of(blocks, thread)->totals) {
		enum block_kind kind = blocks_kind(blocks, thread, total);

		split.idle_ns += kind == BLOCK_IDLE ? total->time_ns : 0;
		split.held_ns += block_holds_up(kind) ? total->time_ns : 0;
	}
	return split;
}
