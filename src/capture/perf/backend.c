/* The perf backend: the switches of one's own threads, which an ordinary user may record. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/cgroup.h"
#include "capture/perf/rings.h"
#include "capture/perf/sampler.h"
#include "capture/proc/pace.h"

enum {
	SORTER_LIMIT = 4 << 20,
	/* A process that keeps starting threads always has new ones, which inherit our events. */
	ATTACH_ROUNDS = 6,
	SETTLE_ROUNDS = 30,
};

struct perf_backend {
	struct backend backend;
	struct rings rings;
	struct census census;
	struct tracker tracker;
	struct sampler sampler;
	struct pace pace;
	size_t attached;
	size_t refused; /* threads that match a name but are not ours, in the present scan */
	size_t most_refused;
	int late_errnum; /* why a thread that matched after the start could not be followed */
};

static struct perf_backend *perf_of(struct source *source)
{
	return container_of(source, struct perf_backend, backend.source);
}

static struct error *attach_error(const struct perf_backend *perf, struct task_id id, int errnum)
{
	if (errnum == EMFILE || errnum == ENFILE)
		return error_denied(
			"perf events need %s for each thread, more than the limit of %llu "
			"allows; raise `ulimit -n`",
			text_count(perf->rings.rings.len, "open file").s, perf->rings.file_limit);
	if (errnum == EACCES || errnum == EPERM)
		return error_denied(
			"perf events cannot follow process %u, which is another user's or "
			"privileged; run with sudo",
			id.pid);
	return error_denied("perf events cannot follow thread %u: %s", id.tid, strerror(errnum));
}

/* Leaves `*out` NULL if the thread has ended, or is one that we can do without. */
static struct error *attach(struct perf_backend *perf, struct task_id id, u32 claims,
			    struct tracked **out)
{
	struct task_stat stat;

	id.pid = id.pid ? id.pid : task_pid_of(id.tid);

	int errnum = rings_attach(&perf->rings, id.tid);
	bool refused = errnum == EACCES || errnum == EPERM;

	/* The name is read after attaching, so that any later one comes as a record. */
	if (errnum == ESRCH || !task_read_stat(id, &stat) || stat.exiting)
		return NULL;
	if (refused && !claims_select(claims & ~(u32)CLAIMS_BY_NAME)) {
		perf->refused++;
	} else if (errnum && perf->tracker.sink) {
		perf->late_errnum = refused ? perf->late_errnum : errnum;
	} else if (errnum) {
		return attach_error(perf, id, errnum);
	} else {
		perf->attached++;
		*out = tracker_add(&perf->tracker, id, stat.comm);
	}
	return NULL;
}

static struct error *offer(struct census *census, struct task_id id, u32 claims)
{
	struct perf_backend *perf = container_of(census, struct perf_backend, census);
	struct tracked *thread = map_find(&perf->tracker.threads, id.tid);

	if (!thread)
		TRY(attach(perf, id, claims, &thread));
	if (!thread)
		return NULL;
	thread->claims |= claims;
	if (claims & CLAIM_CGROUP)
		thread->listed_scan = census->scans;
	return tracker_review(&perf->tracker, thread);
}

static struct error *scan(struct perf_backend *perf)
{
	perf->refused = 0;
	TRY(census_scan(&perf->census));
	perf->most_refused = max_u64(perf->most_refused, perf->refused);
	map_each(struct tracked, thread, &perf->tracker.threads) {
		if (!(thread->claims & CLAIM_CGROUP) || thread->listed_scan == perf->census.scans)
			continue;
		thread->claims &= ~(u32)CLAIM_CGROUP;
		TRY(tracker_review(&perf->tracker, thread));
	}
	return NULL;
}

/* A thread born before we reach its parent inherits nothing, so list them until none is new. */
static struct error *attach_all(struct perf_backend *perf)
{
	const struct selection *selection = perf->census.selection;
	u32 command = selection->command_pid;

	if (command) {
		struct tracked *thread = NULL;

		TRY(attach(perf, (struct task_id){ command, command }, CLAIM_TREE, &thread));
		if (thread)
			thread->claims = claims_of_process(selection, command);
		if (!selection->all && !selection->pids.len && !selection->tids.len &&
		    !selection->cgroups.len)
			return NULL;
	}
	for (size_t round = 0, before = NEVER; round < ATTACH_ROUNDS && before != perf->attached;
	     round++) {
		before = perf->attached;
		TRY(scan(perf));
	}
	if (!perf->attached && perf->refused)
		return error_denied("perf events cannot follow the threads of that name, which are "
				    "another user's; run with sudo");
	return NULL;
}

/*
 * Hands the tracker all records up to now. One thread's records cannot overtake each other here:
 * it left one CPU, and that was written, before it was stamped on the next.
 */
static struct error *catch_up(struct perf_backend *perf)
{
	u64 until_ns = min_u64(clock_now_ns(), perf->backend.end_ns);

	rings_drain(&perf->rings, perf->sampler.sorter);
	TRY(sorter_release(perf->sampler.sorter, until_ns, &perf->tracker.records));
	perf->tracker.now_ns = max_u64(perf->tracker.now_ns, until_ns);
	return NULL;
}

static struct error *run_poll(struct perf_backend *perf)
{
	const struct selection *selection = perf->census.selection;
	u64 length_ns = pace_begin_poll(&perf->pace, perf->tracker.now_ns);
	bool open = perf->tracker.now_ns < perf->backend.end_ns;
	size_t unsettled;

	/* Only these can take in a thread that has not inherited our events. */
	if (open && ((selection->globs.len && !selection->command_pid) || selection->cgroups.len)) {
		rings_prune(&perf->rings);
		TRY(scan(perf));
	}
	perf->sampler.end_ns = perf->backend.end_ns;
	TRY(sampler_round(&perf->sampler, length_ns, &unsettled));
	pace_end_poll(&perf->pace);
	return catch_up(perf);
}

static struct error *deliver(struct perf_backend *perf, struct sink *sink, bool snapshot)
{
	struct tracker *tracker = &perf->tracker;
	struct event clock = { .tid = TID_NONE, .cpu = CPU_NONE, .kind = EV_CLOCK };
	bool first = !tracker->sink;

	if (first)
		TRY(tracker_open_window(tracker, perf->backend.source.info.start_ns, sink));
	tracker->sink = sink;
	TRY(catch_up(perf));
	if (tracker->now_ns >= perf->backend.end_ns)
		pace_stop(&perf->pace);
	if (snapshot || first || tracker->now_ns >= perf->pace.due_ns)
		TRY(run_poll(perf));
	if (snapshot)
		TRY(tracker_snapshot(tracker));
	clock.time_ns = tracker->now_ns;
	return sink_put(sink, &clock);
}

static struct error *perf_pump(struct source *source, struct sink *sink)
{
	return deliver(perf_of(source), sink, false);
}

static struct error *perf_snapshot(struct source *source, struct sink *sink)
{
	return deliver(perf_of(source), sink, true);
}

static struct error *perf_finish(struct source *source, struct sink *sink)
{
	struct perf_backend *perf = perf_of(source);

	TRY(deliver(perf, sink, true));
	if (perf->most_refused)
		TRY(sink_note(sink,
			      "Left out %s of that name, being another user's: sudo or "
			      "`--backend proc` includes them.",
			      text_count(perf->most_refused, "thread").s));
	if (perf->late_errnum)
		TRY(sink_note(sink, "Some threads that matched later could not be followed: %s.",
			      strerror(perf->late_errnum)));
	return NULL;
}

/* A thread that never switches makes no record, so the window opens once /proc has told its state.
 */
static struct error *perf_start(struct backend *backend)
{
	struct perf_backend *perf = perf_of(&backend->source);
	struct timespec pause = clock_timespec(NS_PER_MS);
	size_t unsettled = 1;

	for (int round = 0; unsettled && round < SETTLE_ROUNDS; round++) {
		if (round > 1)
			nanosleep(&pause, NULL);
		TRY(sampler_round(&perf->sampler, 0, &unsettled));
		TRY(catch_up(perf));
	}
	backend->source.info.start_ns = perf->tracker.now_ns;
	pace_start(&perf->pace, perf->tracker.now_ns);
	return census_check_found(&perf->census, tracker_living(&perf->tracker));
}

static void perf_close(struct source *source)
{
	struct perf_backend *perf = perf_of(source);

	rings_close(&perf->rings);
	census_deinit(&perf->census);
	tracker_deinit(&perf->tracker);
	sorter_free(perf->sampler.sorter);
	cgroups_free(perf->sampler.cgroups);
	pace_deinit(&perf->pace);
	cleanup_fd(&source->fd);
	source_info_free(&source->info);
	free(perf);
}

static enum rings_scope scope_of(const struct selection *selection)
{
	if (selection->all || selection->cgroups.len)
		return SCOPE_MACHINE;
	if (selection->command_pid || selection->pids.len || selection->globs.len)
		return SCOPE_DESCENDANTS;
	return SCOPE_THREADS;
}

static struct error *set_up(struct perf_backend *perf, const struct capture_request *request)
{
	enum rings_scope scope = scope_of(&request->selection);
	int epoll_fd = perf->backend.source.fd;

	tracker_init(&perf->tracker, &request->selection);
	perf->tracker.sees_children = scope != SCOPE_THREADS;
	perf->tracker.sees_all = scope == SCOPE_MACHINE;
	TRY(pace_init(&perf->pace, request));
	TRY(procfs_probe(&perf->sampler.procfs));
	TRY(rings_open(&perf->rings, scope, request->buffer_bytes));
	if (rings_watch(&perf->rings, epoll_fd) ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf->pace.fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return error_errno(errno, "cannot wait for perf events");
	return attach_all(perf);
}

struct error *perf_backend_open(const struct capture_request *request, struct backend **out)
{
	struct perf_backend *perf = NEW(struct perf_backend);
	bool estimates = !(request->want & WANT_NO_ESTIMATES);

	perf->backend = (struct backend){
		.source = {
			.info.kind = xstrdup("perf"),
			.info.features = FEATURE_SWITCHES | FEATURE_PREEMPTED | FEATURE_CPUS |
				     (estimates ? FEATURE_ESTIMATES : 0),
			.pump = perf_pump,
			.snapshot = perf_snapshot,
			.finish = perf_finish,
			.close = perf_close,
			.fd = epoll_create1(EPOLL_CLOEXEC),
			.pump_every_ns = 100 * NS_PER_MS,
		},
		.start = perf_start,
		.end_ns = NEVER,
	};
	perf->census = (struct census){ .selection = &request->selection, .offer = offer };
	perf->sampler = (struct sampler){
		.tracker = &perf->tracker,
		.sorter = sorter_new(SORTER_LIMIT),
		.cgroups = cgroups_new(),
		.estimates = estimates,
		.end_ns = NEVER,
	};

	struct error *error = set_up(perf, request);

	if (error)
		perf_close(&perf->backend.source);
	else
		*out = &perf->backend;
	return error;
}
