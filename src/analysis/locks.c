#include "analysis/locks.h"

#include <string.h>

enum { EXACT_HOLDERS = 16, LOOKS = 16, LOCK_COST = 8 };

struct release {
	u64 time_ns;
	u32 index; /* of the thread, which is still that one if it has this tid */
	u32 tid;
};

typedef VEC(struct release) release_vec;

struct locks {
	struct observer observer;
	const struct model *model;
	struct map releases; /* release_vec, by object */
	size_t count;	     /* of releases, and LOCK_COST more for each lock */
	size_t limit;
	u64 horizon_ns;
};

/* How many came no later than `time_ns`. */
static size_t count_until(const release_vec *releases, u64 time_ns)
{
	size_t low = 0, high = releases->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (releases->at[middle].time_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void forget_oldest(struct locks *locks)
{
	const struct model *model = locks->model;

	locks->horizon_ns = max_u64(locks->horizon_ns, model->window.from_ns);
	locks->horizon_ns += sub_or_zero(model->now_ns, locks->horizon_ns) / 2 + 1;
	map_each(release_vec, releases, &locks->releases) {
		size_t dropped = count_until(releases, locks->horizon_ns);

		locks->count -= dropped;
		releases->len -= dropped;
		memmove(releases->at, releases->at + dropped,
			releases->len * sizeof(struct release));
		if (releases->len)
			continue;
		locks->count -= LOCK_COST;
		vec_free(releases);
		map_remove(&locks->releases, releases);
	}
}

static void on_wakeup(struct observer *observer, struct thread *thread, const struct event *event)
{
	struct locks *locks = container_of(observer, struct locks, observer);
	const struct waker *waker = &event->wakeup.waker;

	if (!(locks->model->info->features & FEATURE_OBJECTS) || waker->kind != WAKER_THREAD ||
	    waker->via != VIA_UNKNOWN || !tid_is_thread(waker->tid))
		return;

	struct present present = model_present(thread);
	const struct thread *holder = model_find(locks->model, waker->tid);

	if (!holder || !state_is_blocked(present.state) || !object_is_lock(present.object))
		return;

	release_vec *releases = map_slot(&locks->releases, present.object, sizeof(*releases));

	locks->count += releases->len ? 1 : 1 + LOCK_COST;
	vec_push(releases, (struct release){ event->time_ns, holder->index, holder->tid });
	if (locks->count > locks->limit)
		forget_oldest(locks);
}

struct locks *locks_new(struct model *model, size_t bytes)
{
	struct locks *locks = NEW(struct locks);

	*locks = (struct locks){ .observer.wakeup = on_wakeup,
				 .model = model,
				 .limit = bytes / sizeof(struct release) };
	model_observe(model, &locks->observer);
	return locks;
}

void locks_free(struct locks *locks)
{
	if (!locks)
		return;
	map_each(release_vec, releases, &locks->releases)
		vec_free(releases);
	map_free(&locks->releases);
	free(locks);
}

static const struct release *next_release(const struct locks *locks, u64 object, u64 time_ns)
{
	const release_vec *releases = map_find(&locks->releases, object);
	size_t passed = releases ? count_until(releases, time_ns) : 0;

	return releases && passed < releases->len ? &releases->at[passed] : NULL;
}

const struct thread *locks_holder_at(const struct locks *locks, u64 object, u64 time_ns,
				     u64 *until_ns)
{
	const struct release *release = next_release(locks, object, time_ns);
	const struct thread *thread = release ? locks->model->threads.at[release->index] : NULL;

	*until_ns = time_ns < locks->horizon_ns ? locks->horizon_ns
		    : release			? release->time_ns
						: NEVER;
	return time_ns >= locks->horizon_ns && thread && thread->tid == release->tid ? thread
										     : NULL;
}

const struct thread *locks_present_holder(const struct locks *locks, const struct block *block)
{
	if (!tid_is_thread(block->holder_tid) ||
	    next_release(locks, block->object, block->start_ns))
		return NULL;
	return model_find(locks->model, block->holder_tid);
}

void locks_add_holders(const struct locks *locks, const struct block *block, struct breakdown *into)
{
	u64 time_ns = block->start_ns, stride_ns = 0, until_ns;

	for (int step = 0; time_ns < block->end_ns; step++) {
		const struct thread *holder =
			locks_holder_at(locks, block->object, time_ns, &until_ns);

		if (until_ns == NEVER && !step)
			holder = locks_present_holder(locks, block);
		if (step == EXACT_HOLDERS)
			stride_ns = (block->end_ns - time_ns) / LOOKS + 1;
		until_ns = min_u64(max_u64(until_ns, time_ns + stride_ns), block->end_ns);

		struct owner owner =
			holder ? owner_of_thread(holder) : owner_of_kind(OWNER_UNKNOWN, 0);

		breakdown_add(into, &owner, until_ns - time_ns, 1);
		time_ns = until_ns;
	}
}
