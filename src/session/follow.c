#include "session/follow.h"

#include <unistd.h>

#include "analysis/idle.h"
#include "capture/live.h"

enum { MAX_FOLLOWED = 256 };

/* It has a model of its own, because a view may keep none or give it only some of the events. */
struct follower {
	struct observer observer;
	struct source *source;
	struct model *model;
	VEC(struct habits) habits; /* by thread index */
	u32_vec pids;
	size_t asked; /* how many of them the source has been told of */
};

/* A socketpair does not show which end serves the other, so both are followed. */
static bool leads_on(enum block_kind kind, const struct block *block)
{
	if (kind == BLOCK_UNSURE)
		return object_kind(block->ready ?: block->object) == OBJECT_SOCKET;
	return kind == BLOCK_PEER || kind == BLOCK_LATCH || kind == BLOCK_LOCK;
}

static void on_block(struct observer *observer, struct thread *thread, const struct block *block)
{
	struct follower *follower = container_of(observer, struct follower, observer);
	enum block_kind kind = block_judge(follower->model, thread,
					   vec_slot(&follower->habits, thread->index), block);
	const struct thread *waker = block->waker.kind == WAKER_THREAD && leads_on(kind, block)
					     ? model_find(follower->model, block->waker.tid)
					     : NULL;

	if (!waker || waker->traced || !waker->pid || waker->pid == (u32)getpid())
		return;
	vec_each(pid, &follower->pids)
		if (*pid == waker->pid)
			return;
	if (follower->pids.len <= MAX_FOLLOWED)
		vec_push(&follower->pids, waker->pid);
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	*vec_slot(&container_of(observer, struct follower, observer)->habits, thread->index) =
		(struct habits){ 0 };
}

struct follower *follower_new(struct source *source)
{
	struct follower *follower = NEW(struct follower);

	follower->observer = (struct observer){ .block = on_block, .forget = on_forget };
	follower->source = source;
	follower->model = model_new(&source->info, NULL);
	model_observe(follower->model, &follower->observer);
	model_forget_ended(follower->model);
	return follower;
}

struct error *follower_put(struct follower *follower, const struct event *events, size_t count,
			   struct sink *out)
{
	TRY(follower->model->sink.put(&follower->model->sink, events, count));
	while (follower->asked < follower->pids.len) {
		if (follower->asked++ == MAX_FOLLOWED)
			return sink_note(out, "--follow stopped at %d processes.", MAX_FOLLOWED);
		TRY(live_follow(follower->source, follower->pids.at[follower->asked - 1]));
	}
	return NULL;
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	model_free(follower->model);
	vec_free(&follower->habits);
	vec_free(&follower->pids);
	free(follower);
}
