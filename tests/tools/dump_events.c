/*
 * Prints events, for tests of what a backend sends: those of the recording on standard input, or
 * half a second of one process, from which the backend is told to follow another.
 * usage: dump_events [PID FOLLOWED_PID]
 */
#include <stdio.h>
#include <unistd.h>

#include "capture/live.h"
#include "stream/recording.h"

static void print_payload(const struct event *event)
{
	const struct waker *waker = &event->wakeup.waker;

	switch (event->kind) {
	case EV_SWITCH:
		printf(" %u %u %u %llu", event->sw.state, event->sw.reason, event->sw.next_tid,
		       event->sw.throttled_ns);
		break;
	case EV_BEGIN:
		printf(" %u %u", event->begin.state, event->begin.reason);
		break;
	case EV_WAKEUP:
		printf(" %u %u %u %llu", waker->kind, waker->tid, waker->via, event->wakeup.object);
		break;
	case EV_OBJECT:
		printf(" %llu %u", event->object.id, event->object.holder_tid);
		break;
	case EV_RECLAIM:
		printf(" %llu %llu %u", event->reclaim.length_ns, event->reclaim.limit_bytes,
		       event->reclaim.kind);
		break;
	case EV_ATTRS:
		printf(" %d %u", event->attrs.prio, event->attrs.policy);
		break;
	case EV_NAME:
		printf(" %u", event->name.pid);
		break;
	case EV_TEXT:
		printf(" %u %llu", event->text.kind, event->text.id);
		break;
	default:
		break;
	}
}

/* Numbers, then a tab and a string, then a NUL. */
static struct error *print(struct sink *sink, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		const char *string = event->kind == EV_NAME ? event->name.comm : "";

		printf("%u %llu %u %u", event->kind, event->time_ns, event->tid, event->flags);
		print_payload(event);
		printf("\t%s%c", event->kind == EV_TEXT ? event->text.string : string, 0);
	}
	return NULL;
}

static struct error *open_live(struct capture_request *request, char **pids, struct source **source)
{
	vec_push(&request->selection.pids, (u32)strtoul(pids[0], NULL, 10));
	TRY(live_open(request, source));
	TRY(live_start(*source));
	return live_follow(*source, (u32)strtoul(pids[1], NULL, 10));
}

static struct error *print_all(struct source *source)
{
	struct sink sink = { print };

	while (!source->done) {
		if (source->fd >= 0)
			usleep(10000);
		TRY(source->pump(source, &sink));
	}
	return source->finish(source, &sink);
}

int main(int argc, char **argv)
{
	struct capture_request request = { .want = WANT_CAUSES, .duration_ns = 500 * NS_PER_MS };
	struct source *source = NULL;
	struct error *error =
		argc == 3 ? open_live(&request, argv + 1, &source) : recording_open(stdin, &source);

	if (!error)
		error = print_all(source);
	if (source)
		source->close(source);
	vec_free(&request.selection.pids);
	if (!error)
		return 0;
	fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return 1;
}
