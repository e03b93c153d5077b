#include "capture/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/command.h"
#include "capture/machine.h"
#include "capture/targets.h"

#define PUMP_EVERY_NS (100 * NS_PER_MS)

/* A named process or thread, whose end may end the trace. */
struct awaited {
	u32 id;
	bool process;
	int pidfd; /* or -1: then /proc is asked at each pump */
};

struct live {
	struct source source;
	struct capture_request request;
	struct backend *backend;
	struct command command;
	struct cgroups *cgroups;
	struct sink annotator; /* stands between the backend and `sink` */
	struct sink *sink;
	VEC(struct awaited) awaited;
	int command_pidfd;
	cpu_ticks_vec start_ticks;
	string_vec cgroup_directories;
	size_t omitted_descendants;
	char *fallback_note; /* until it is sent */
};

static struct live *live_of(const struct source *source)
{
	return container_of(source, struct live, source);
}

/* Names each cgroup that an event mentions. */
static struct error *annotate(struct sink *annotator, const struct event *events, size_t count)
{
	struct live *live = container_of(annotator, struct live, annotator);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EV_ATTRS)
			TRY(cgroups_announce(live->cgroups, event->attrs.cgroup, live->sink));
		else if (event->kind == EV_TOTALS)
			TRY(cgroups_announce(live->cgroups, event->sample->attrs.cgroup,
					     live->sink));
	}
	return live->sink->put(live->sink, events, count);
}

static struct error *set_sink(struct live *live, struct sink *sink)
{
	AUTO_FREE char *note = TAKE(live->fallback_note);

	if (!live->sink && (live->request.want & WANT_PARENTS) && !live->command.pid)
		TRY(targets_send_parents(sink));
	live->sink = sink;
	return note ? sink_note(sink, "%s", note) : NULL;
}

static bool has_ended(const struct awaited *awaited)
{
	struct pollfd ready = { .fd = awaited->pidfd, .events = POLLIN };

	return awaited->pidfd < 0 ? target_has_ended(awaited->id, awaited->process)
				  : poll(&ready, 1, 0) > 0;
}

static bool is_over(struct live *live)
{
	if (clock_now_ns() >= live->backend->end_ns)
		return true;
	if (live->command.pid)
		return command_has_ended(&live->command);

	bool awaiting = live->awaited.len;

	for (size_t i = live->awaited.len; i--;) {
		if (!has_ended(&live->awaited.at[i]))
			continue;
		cleanup_fd(&live->awaited.at[i].pidfd);
		live->awaited.at[i] = live->awaited.at[--live->awaited.len];
	}
	return awaiting && !live->awaited.len;
}

static struct error *pump(struct source *source, struct sink *sink)
{
	struct live *live = live_of(source);
	struct source *backend = &live->backend->source;

	TRY(set_sink(live, sink));
	source->done = is_over(live);
	if (source->done)
		return NULL;
	TRY(backend->pump(backend, &live->annotator));
	source->done = backend->done;
	source->pump_every_ns =
		min_u64(backend->pump_every_ns ? backend->pump_every_ns : NEVER, PUMP_EVERY_NS);
	return NULL;
}

static struct error *snapshot(struct source *source, struct sink *sink)
{
	struct live *live = live_of(source);

	TRY(set_sink(live, sink));
	TRY(machine_send_times(&live->start_ticks, sink));
	return live->backend->source.snapshot(&live->backend->source, &live->annotator);
}

static struct error *finish(struct source *source, struct sink *sink)
{
	struct live *live = live_of(source);
	struct backend *backend = live->backend;

	backend->command_ended = live->command.pid && command_has_ended(&live->command);
	backend->end_ns = min_u64(backend->end_ns, clock_now_ns());
	TRY(set_sink(live, sink));
	TRY(machine_send_times(&live->start_ticks, sink));
	return backend->source.finish(&backend->source, &live->annotator);
}

void live_detach(struct source *source)
{
	struct backend *backend = TAKE(live_of(source)->backend);

	if (backend)
		backend->source.close(&backend->source);
}

static void close_live(struct source *source)
{
	struct live *live = live_of(source);

	live_detach(source);
	if (live->command.name)
		command_close(&live->command);
	vec_each(awaited, &live->awaited)
		cleanup_fd(&awaited->pidfd);
	vec_free(&live->awaited);
	vec_free(&live->start_ticks);
	cleanup_fd(&live->command_pidfd);
	cleanup_fd(&source->fd);
	vec_each(directory, &live->cgroup_directories)
		free((char *)*directory);
	vec_free(&live->cgroup_directories);
	cgroups_free(live->cgroups);
	source_info_free(&source->info);
	free(live->fallback_note);
	free(live);
}

static const struct method {
	const char *name;
	struct error *(*open)(const struct capture_request *request, struct backend **out);
	const char *lacks;
} methods[] = {
	[BACKEND_BPF] = { "bpf", bpf_backend_open },
	[BACKEND_PERF] = { "perf", perf_backend_open, "wakers or causes" },
	[BACKEND_PROC] = { "proc", proc_backend_open, "switches, wakers or causes" },
};

static struct error *open_best_backend(struct live *live)
{
	AUTO_VEC strbuf refusals = { 0 };

	for (size_t choice = BACKEND_BPF; choice <= BACKEND_PROC; choice++) {
		struct error *error = methods[choice].open(&live->request, &live->backend);

		if (!error && refusals.len)
			live->fallback_note = xasprintf("Used the %s backend, which sees no %s "
							"(%s). `schedwhy doctor` tells more.",
							methods[choice].name, methods[choice].lacks,
							strbuf_string(&refusals));
		if (!error || error->kind != ERROR_DENIED)
			return error;
		strbuf_printf(&refusals, "%s%s: %s", refusals.len ? ". " : "", methods[choice].name,
			      error->message);
		error_free(error);
	}
	return error_denied("no backend can do this here (%s)", strbuf_string(&refusals));
}

static int watch(struct live *live, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (fd >= 0)
		epoll_ctl(live->source.fd, EPOLL_CTL_ADD, fd, &event);
	return fd;
}

static int watch_process(struct live *live, u32 pid)
{
	return watch(live, (int)syscall(SYS_pidfd_open, pid, 0));
}

static struct error *prepare(struct live *live)
{
	const struct capture_request *request = &live->request;
	struct selection *selection = &live->request.selection;
	struct source_info *info = &live->source.info;

	if (live->source.fd < 0)
		return error_errno(errno, "cannot wait for events");
	selection->all |= !request->command && !selection_has_selectors(selection);
	info->title = targets_title(request);
	TRY(targets_check(selection, live->cgroups, &live->cgroup_directories));
	selection->cgroups = live->cgroup_directories;
	if (request->command) {
		TRY(command_fork(&live->command, request->command, request->user));
		info->command_pid = selection->command_pid = (u32)live->command.pid;
		live->command_pidfd = watch_process(live, info->command_pid);
	} else {
		vec_each(pid, &selection->pids)
			vec_push(&live->awaited,
				 (struct awaited){ *pid, true, watch_process(live, *pid) });
		vec_each(tid, &selection->tids)
			vec_push(&live->awaited, (struct awaited){ *tid, false, -1 });
	}
	if (request->backend == BACKEND_AUTO)
		TRY(open_best_backend(live));
	else
		TRY(error_context(methods[request->backend].open(request, &live->backend),
				  "cannot use the %s backend", methods[request->backend].name));
	live->omitted_descendants = targets_count_omitted(selection);
	live->backend->end_ns = NEVER;
	info->kind = xstrdup(live->backend->source.info.kind);
	info->features = live->backend->source.info.features;
	machine_describe(info);
	return NULL;
}

struct error *live_open(const struct capture_request *request, struct source **out)
{
	struct live *live = NEW(struct live);

	live->request = *request;
	live->cgroups = cgroups_new();
	live->annotator.put = annotate;
	live->command_pidfd = -1;
	live->source = (struct source){
		.pump = pump,
		.snapshot = snapshot,
		.finish = finish,
		.close = close_live,
		.fd = epoll_create1(EPOLL_CLOEXEC),
		.pump_every_ns = PUMP_EVERY_NS,
	};

	struct error *error = prepare(live);

	if (error)
		close_live(&live->source);
	*out = error ? NULL : &live->source;
	return error;
}

struct error *live_start(struct source *source)
{
	struct live *live = live_of(source);
	struct backend *backend = live->backend;

	TRY(backend->start(backend));
	source->info.features = backend->source.info.features;
	source->info.start_ns = backend->source.info.start_ns;
	if (live->request.duration_ns)
		backend->end_ns = source->info.start_ns + live->request.duration_ns;
	watch(live, backend->source.fd);
	machine_read_ticks(&live->start_ticks);
	return live->command.pid ? command_release(&live->command) : NULL;
}

size_t live_omitted_descendants(const struct source *source)
{
	return live_of(source)->omitted_descendants;
}

struct error *live_follow(struct source *source, u32 pid)
{
	struct backend *backend = live_of(source)->backend;

	if (backend && !backend->follow)
		return error_new("the %s backend cannot follow waits into other processes; run as "
				 "root, with the bpf backend",
				 source->info.kind);
	return backend ? backend->follow(backend, pid) : NULL;
}

u64 live_deadline_ns(const struct source *source)
{
	return live_of(source)->backend->end_ns;
}

struct command *live_command(struct source *source)
{
	struct live *live = live_of(source);

	return live->command.pid ? &live->command : NULL;
}
