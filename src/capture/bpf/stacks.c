#include "capture/bpf/stacks.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "bpf/stacks_shared.h"
#include "capture/bpf/stacks_timers.h"
#include "capture/bpf/stacks_worker.h"
#include "sym/symbols.h"

#define USUAL_RING_BYTES (16U << 20)
#define OBJECTS_RING_BYTES (2U << 20)
#define MAX_RING_BYTES (256U << 20)
#define RING_BYTES_PER_KNOWN_STACK 1024
#define HOLD_BACK_NS NS_PER_S
/* At the end, the worker is given up when it has made no progress for this long. */
#define PATIENCE_NS (6 * NS_PER_S)
#define DOWNLOAD_PATIENCE_NS (600 * NS_PER_S)

enum { COPIES_PER_GENERATION = 1 << 16, LRU_SPARES_PER_CPU = 128, KNOWN_OBJECTS = 8192 };
enum { BATCH = 256 };

/* The worker numbers stacks from 1. Those of events that could not wait for it start here. */
#define FIRST_EARLY_ID (1U << 30)

/* A site whose events were released before its copy was unwound. */
struct early_site {
	u32 id;
	u32 stack; /* the worker's id, once it is known */
};

struct stacks {
	struct sink sink;
	struct sink *next;
	const struct capture_request *request;
	const struct sched_bpf *object;
	struct stack_worker *worker;
	timer_vec timers;
	char *timers_failure;
	stack_result_vec results;
	u64 done_ns; /* as far as the results have been taken */
	u64 released_ns;
	/* The number of a copy -> its stack's id. The older half goes when the newer is full. */
	struct map ids[2];
	struct map early;   /* site -> struct early_site */
	struct map revised; /* the worker's id -> const char *, a text that replaced its first */
};

/* --buffer scales the ring and the table along with the buffer for events. */
static u32 ring_bytes(const struct capture_request *request)
{
	u64 wanted = request->buffer_bytes ? request->buffer_bytes * 4 : USUAL_RING_BYTES;
	u32 bytes = (u32)getpagesize();

	while (bytes < wanted && bytes < MAX_RING_BYTES)
		bytes *= 2;
	return bytes;
}

static bool takes_whole_stacks(const struct bpf_setup *setup)
{
	return setup->stacks || setup->profile;
}

struct stacks *stacks_open(struct sched_bpf *object, const struct capture_request *request)
{
	struct bpf_setup *setup = &object->rodata->setup;
	u32 known = ring_bytes(request) / RING_BYTES_PER_KNOWN_STACK;

	setup->profile = request->want & WANT_PROFILE;
	setup->waker_stacks = setup->stacks && (request->want & WANT_WAKER_STACKS);
	bpf_program__set_autoload(object->progs.sample_cpu, setup->profile);
	bpf_map__set_max_entries(object->maps.stack_copies, (u32)getpagesize());
	if (!takes_whole_stacks(setup) && !setup->object_sites)
		return NULL;

	struct stacks *stacks = NEW(struct stacks);

	stacks->request = request;
	stacks->object = object;
	if (!request->buffer_bytes)
		known += setup->cpus * LRU_SPARES_PER_CPU;
	bpf_map__set_max_entries(object->maps.stack_copies, takes_whole_stacks(setup)
								    ? ring_bytes(request)
								    : OBJECTS_RING_BYTES);
	bpf_map__set_max_entries(object->maps.stack_scratch, setup->cpus + 1);
	if (setup->stacks)
		bpf_map__set_max_entries(object->maps.stack_known, known);
	if (setup->object_sites)
		bpf_map__set_max_entries(object->maps.stack_objects,
					 KNOWN_OBJECTS + setup->cpus * LRU_SPARES_PER_CPU);
	return stacks;
}

/* Samples are an addition to a report, which is still worth having without them. */
static void start_sampling(struct stacks *stacks, struct source_info *info)
{
	struct error *error = sample_timers_start(&stacks->timers, stacks->object,
						  stacks->request->profile_hz ?: USUAL_PROFILE_HZ);

	if (error) {
		stacks->timers_failure = xstrdup(error->message);
		sample_timers_stop(&stacks->timers);
	} else {
		info->features |= FEATURE_PROFILE;
	}
	error_free(error);
}

struct error *stacks_start(struct stacks *stacks, int nice, struct source_info *info)
{
	if (!stacks)
		return NULL;

	const struct sched_bpf *object = stacks->object;
	const struct stack_worker_setup setup = {
		.copies_fd = bpf_map__fd(object->maps.stack_copies),
		.known_fd = bpf_map__fd(object->maps.stack_known),
		.clock_offset_ns = object->rodata->setup.clock_offset_ns,
		.pids = &stacks->request->selection.pids,
		.command_pid = stacks->request->selection.command_pid,
		.symbol_options = symbol_options_of(stacks->request->want),
		.whole_stacks = takes_whole_stacks(&object->rodata->setup),
		.nice = nice,
	};

	TRY(stack_worker_open(&setup, &stacks->worker));
	if (object->rodata->setup.profile)
		start_sampling(stacks, info);
	return NULL;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	sample_timers_stop(&stacks->timers);
	stack_worker_close(stacks->worker);
	free(stacks->timers_failure);
	vec_free(&stacks->results);
	map_free(&stacks->ids[0]);
	map_free(&stacks->ids[1]);
	map_free(&stacks->early);
	map_free(&stacks->revised);
	free(stacks);
}

bool stacks_caught_up(struct stacks *stacks, u64 time_ns)
{
	if (!stacks || stack_worker_done_ns(stacks->worker) >= time_ns)
		return true;
	stack_worker_hurry(stacks->worker);
	return clock_now_ns() > time_ns + HOLD_BACK_NS;
}

static void remember(struct stacks *stacks, u32 site, u32 id)
{
	if (map_count(&stacks->ids[0]) == COPIES_PER_GENERATION) {
		map_free(&stacks->ids[1]);
		stacks->ids[1] = stacks->ids[0];
		stacks->ids[0] = (struct map){ 0 };
	}
	*(u32 *)map_slot(&stacks->ids[0], site, sizeof(id)) = id;
}

static struct error *send_result(struct stacks *stacks, const struct stack_result *result,
				 struct sink *sink)
{
	struct early_site *early = result->site ? map_find(&stacks->early, result->site) : NULL;

	if (result->site)
		remember(stacks, result->site, (u32)result->id);
	else if (result->kind == TEXT_STACK && result->is_new && map_count(&stacks->early))
		*(const char **)map_slot(&stacks->revised, result->id, sizeof(char *)) =
			result->text;
	if (early) {
		early->stack = (u32)result->id;
		TRY(sink_put_text(sink, 0, TEXT_STACK, early->id, result->text));
	}
	return result->is_new ? sink_put_text(sink, 0, result->kind, result->id, result->text)
			      : NULL;
}

struct error *stacks_send_texts(struct stacks *stacks, struct sink *sink)
{
	if (!stacks)
		return NULL;
	stacks->done_ns = stack_worker_take(stacks->worker, &stacks->results);
	vec_each(result, &stacks->results)
		TRY(send_result(stacks, result, sink));
	return NULL;
}

void stacks_add_process(struct stacks *stacks, u32 pid)
{
	if (stacks && tid_is_thread(pid))
		stack_worker_add_process(stacks->worker, pid);
}

u64 stacks_release_ns(struct stacks *stacks, u64 until_ns)
{
	if (!stacks)
		return until_ns;

	u64 ready_ns = max_u64(stacks->done_ns, sub_or_zero(until_ns, HOLD_BACK_NS));

	return stacks->released_ns = max_u64(stacks->released_ns, min_u64(until_ns, ready_ns));
}

static const char *text_without_copy(u32 site)
{
	if (site == SITE_OVER_BUDGET)
		return "[not sampled]";
	return site == SITE_BUFFER_FULL ? "[stack buffer full]" : "[not unwound]";
}

static struct error *replace_site(struct stacks *stacks, u32 *site)
{
	if (*site & SITE_IS_STACK) {
		*site &= ~SITE_IS_STACK;
		return NULL;
	}

	const u32 *id = map_find(&stacks->ids[0], *site) ?: map_find(&stacks->ids[1], *site);
	struct early_site *early = id ? NULL : map_slot(&stacks->early, *site, sizeof(*early));

	if (early && !early->id) {
		early->id = FIRST_EARLY_ID + (u32)map_count(&stacks->early);
		TRY(sink_put_text(stacks->next, 0, TEXT_STACK, early->id,
				  text_without_copy(*site)));
	}
	*site = id ? *id : early->id;
	return NULL;
}

static u32 *site_of(struct event *event)
{
	switch (event->kind) {
	case EV_SWITCH:
		return &event->sw.stack;
	case EV_WAKEUP:
		return &event->wakeup.stack;
	case EV_BEGIN:
		return &event->begin.stack;
	case EV_PROFILE:
		return &event->profile.stack;
	default:
		return NULL;
	}
}

static struct error *put(struct sink *sink, const struct event *events, size_t count)
{
	struct stacks *stacks = container_of(sink, struct stacks, sink);
	struct event batch[BATCH];

	for (size_t at = 0; at < count; at += BATCH) {
		size_t size = min_u64(count - at, BATCH);

		memcpy(batch, events + at, size * sizeof(*batch));
		for (size_t i = 0; i < size; i++) {
			u32 *site = site_of(&batch[i]);

			if (site && *site)
				TRY(replace_site(stacks, site));
		}
		TRY(stacks->next->put(stacks->next, batch, size));
	}
	return NULL;
}

struct sink *stacks_sink(struct stacks *stacks, struct sink *next)
{
	if (!stacks || !takes_whole_stacks(&stacks->object->rodata->setup))
		return next;
	stacks->sink.put = put;
	stacks->next = next;
	return &stacks->sink;
}

static struct stack_counters read_counters(const struct stacks *stacks)
{
	size_t cpus = stacks->object->rodata->setup.cpus;
	AUTO_FREE struct stack_counters *each = xcalloc(cpus, sizeof(*each));
	struct stack_counters sum = { 0 };
	u32 zero = 0;

	bpf_map_lookup_elem(bpf_map__fd(stacks->object->maps.stack_counters), &zero, each);
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		sum.borrowed += each[cpu].borrowed;
		sum.over_budget += each[cpu].over_budget;
		sum.buffer_full += each[cpu].buffer_full;
		sum.lost_samples += each[cpu].lost_samples;
	}
	return sum;
}

static struct error *await_worker(struct stacks *stacks, struct sink *sink)
{
	u64 progress_ns = clock_now_ns();
	u64 patience_ns =
		stacks->request->want & WANT_DEBUGINFOD ? DOWNLOAD_PATIENCE_NS : PATIENCE_NS;

	stack_worker_finish(stacks->worker);
	for (;;) {
		u64 before_ns = stacks->done_ns;

		TRY(stacks_send_texts(stacks, sink));
		if (stacks->done_ns == NEVER)
			return NULL;
		if (stacks->done_ns != before_ns || stacks->results.len)
			progress_ns = clock_now_ns();
		if (clock_now_ns() > progress_ns + patience_ns)
			break;
		usleep(500);
	}
	stacks->done_ns = NEVER;
	return sink_note(sink, "Reading symbols took too long, so some locks have no name and some "
			       "stacks are [not unwound].");
}

static struct error *send_revisions(const struct stacks *stacks, struct sink *sink)
{
	map_each(struct early_site, early, &stacks->early) {
		const char *const *text = map_find(&stacks->revised, early->stack);

		if (text)
			TRY(sink_put_text(sink, 0, TEXT_STACK, early->id, *text));
	}
	return NULL;
}

static struct error *send_notes(const struct stacks *stacks, struct sink *sink)
{
	struct stack_counters counters = read_counters(stacks);

	if (counters.borrowed)
		TRY(sink_note(sink,
			      "%s took the stack of the thread's latest sampled wait at the same "
			      "instruction and stack depth.",
			      text_count(counters.borrowed, "wait").s));
	if (counters.over_budget)
		TRY(sink_note(
			sink,
			"New stacks came faster than is cheap to unwind, so [not sampled] holds "
			"%s; select fewer threads.",
			text_count(counters.over_budget, "wait").s));
	if (counters.buffer_full)
		TRY(sink_note(sink, "[stack buffer full] holds %s; raise --buffer.",
			      text_count(counters.buffer_full, "wait").s));
	if (counters.lost_samples)
		TRY(sink_note(sink, "[stack buffer full] holds %s; raise --buffer, or lower -F.",
			      text_count(counters.lost_samples, "sample").s));
	if (stacks->timers_failure)
		TRY(sink_note(sink, "Running time has no stacks: %s.", stacks->timers_failure));
	return NULL;
}

struct error *stacks_finish(struct stacks *stacks, struct sink *sink)
{
	if (!stacks)
		return NULL;
	sample_timers_stop(&stacks->timers);
	TRY(send_notes(stacks, sink));
	TRY(await_worker(stacks, sink));
	return send_revisions(stacks, sink);
}
