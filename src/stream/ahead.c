#include "stream/ahead.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* Large enough that waking the other thread is rare, and small enough to stay in the cache. */
enum { BATCHES = 4, BATCH_EVENTS = 8192, BATCH_TEXT_BYTES = 1 << 20 };

struct batch {
	VEC(struct event) events;
	VEC(char *) texts; /* copies of the strings that they borrowed */
	size_t text_bytes;
	u64 bytes_read;
	u64 bytes_total;
	bool last;
	struct error *error; /* in the last one */
};

struct ahead {
	struct source source;
	struct source *inner;
	struct sink sink;
	struct batch batches[BATCHES];
	pthread_t thread;
	bool running;
	bool abandoned; /* the thread's own copy of `stopping` */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	u64 filled;
	u64 emptied;
	bool stopping;
};

static void empty(struct batch *batch)
{
	vec_each(text, &batch->texts)
		free(*text);
	batch->events.len = batch->texts.len = batch->text_bytes = 0;
}

/* Passes on the batch that was being filled, and waits for room for another. */
static void hand_over(struct ahead *ahead)
{
	struct batch *batch = &ahead->batches[ahead->filled % BATCHES];

	batch->bytes_read = ahead->inner->bytes_read;
	batch->bytes_total = ahead->inner->bytes_total;
	pthread_mutex_lock(&ahead->lock);
	ahead->filled++;
	pthread_cond_signal(&ahead->changed);
	while (ahead->filled - ahead->emptied == BATCHES && !ahead->stopping)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	ahead->abandoned = ahead->stopping;
	pthread_mutex_unlock(&ahead->lock);
}

static struct error *keep(struct sink *sink, const struct event *events, size_t count)
{
	struct ahead *ahead = container_of(sink, struct ahead, sink);
	struct batch *batch = &ahead->batches[ahead->filled % BATCHES];

	if (ahead->abandoned)
		return NULL;
	vec_reserve(&batch->events, batch->events.len + count);

	struct event *copies = batch->events.at + batch->events.len;

	memcpy(copies, events, count * sizeof(*events));
	batch->events.len += count;
	for (size_t i = 0; i < count; i++) {
		if (events[i].kind != EV_TEXT)
			continue;
		vec_push(&batch->texts, xstrdup(events[i].text.string));
		copies[i].text.string = batch->texts.at[batch->texts.len - 1];
		batch->text_bytes += strlen(copies[i].text.string);
	}
	if (batch->events.len >= BATCH_EVENTS || batch->text_bytes >= BATCH_TEXT_BYTES)
		hand_over(ahead);
	return NULL;
}

static void *read_on(void *context)
{
	struct ahead *ahead = context;
	struct error *error = NULL;

	while (!error && !ahead->inner->done && !ahead->abandoned)
		error = ahead->inner->pump(ahead->inner, &ahead->sink);
	if (ahead->abandoned) {
		error_free(error);
		return NULL;
	}
	ahead->batches[ahead->filled % BATCHES].last = true;
	ahead->batches[ahead->filled % BATCHES].error = error;
	hand_over(ahead);
	return NULL;
}

static void stop(struct ahead *ahead)
{
	if (!ahead->running)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->stopping = true;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	pthread_join(ahead->thread, NULL);
	ahead->running = false;
}

static struct error *pump(struct source *source, struct sink *sink)
{
	struct ahead *ahead = container_of(source, struct ahead, source);
	struct batch *batch = &ahead->batches[ahead->emptied % BATCHES];

	if (source->done)
		return NULL;
	pthread_mutex_lock(&ahead->lock);
	while (ahead->filled == ahead->emptied)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);

	struct error *error =
		batch->events.len ? sink->put(sink, batch->events.at, batch->events.len) : NULL;

	error = error_first(error, TAKE(batch->error));
	source->done = batch->last;
	source->bytes_read = batch->bytes_read;
	source->bytes_total = batch->bytes_total;
	empty(batch);

	pthread_mutex_lock(&ahead->lock);
	ahead->emptied++;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	return error;
}

static struct error *finish(struct source *source, struct sink *sink)
{
	struct ahead *ahead = container_of(source, struct ahead, source);

	stop(ahead);
	return ahead->inner->finish ? ahead->inner->finish(ahead->inner, sink) : NULL;
}

static void close_ahead(struct source *source)
{
	struct ahead *ahead = container_of(source, struct ahead, source);

	stop(ahead);
	for (struct batch *batch = ahead->batches; batch < ahead->batches + BATCHES; batch++) {
		empty(batch);
		vec_free(&batch->events);
		vec_free(&batch->texts);
		error_free(batch->error);
	}
	ahead->inner->close(ahead->inner);
	source_info_free(&source->info);
	free(ahead);
}

struct source *ahead_wrap(struct source *inner)
{
	struct ahead *ahead = NEW(struct ahead);
	sigset_t all, before;

	*ahead = (struct ahead){
		.source = { .pump = pump, .finish = finish, .close = close_ahead, .fd = -1 },
		.inner = inner,
		.sink.put = keep,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	source_move_info(&ahead->source, inner);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	ahead->running = !pthread_create(&ahead->thread, NULL, read_on, ahead);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (ahead->running)
		return &ahead->source;
	source_move_info(inner, &ahead->source);
	free(ahead);
	return inner;
}
