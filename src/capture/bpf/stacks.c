#include "capture/bpf/stacks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/bpf/stacks_mappings.h"
#include "capture/bpf/stacks_unwind.h"

#define USUAL_RING_BYTES (16U << 20)
#define MAX_RING_BYTES (256U << 20)
#define RING_BYTES_PER_KNOWN_STACK 1024
#define SWEEP_EVERY_NS (5 * NS_PER_S)
/* Longer than a copy is on its way into the ring. */
#define IN_FLIGHT_NS (20 * NS_PER_MS)

enum { COPIES_PER_GENERATION = 1 << 16, LRU_SPARES_PER_CPU = 128, BATCH = 256 };

struct stacks {
	struct sink sink;
	struct sink *next;
	const struct capture_request *request;
	const struct sched_bpf *object;
	struct ring_buffer *ring;
	struct symbols *symbols;
	struct mapping_feed *feed; /* or NULL */
	u64 feed_read_ns;
	u64 poll_ns;
	u64 sweep_ns;
	/* The number of a copy -> its stack's id. The older generation goes when the newer is full.
	 */
	struct map ids[2];
	byte_vec defined; /* by id */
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

struct stacks *stacks_open(struct sched_bpf *object, const struct capture_request *request)
{
	u32 cpus = object->rodata->setup.cpus,
	    known = ring_bytes(request) / RING_BYTES_PER_KNOWN_STACK;

	bpf_map__set_max_entries(object->maps.stack_copies, (u32)getpagesize());
	if (!(request->want & WANT_STACKS))
		return NULL;

	struct stacks *stacks = NEW(struct stacks);

	stacks->request = request;
	stacks->object = object;
	if (!request->buffer_bytes)
		known += cpus * LRU_SPARES_PER_CPU;
	bpf_map__set_max_entries(object->maps.stack_copies, ring_bytes(request));
	bpf_map__set_max_entries(object->maps.stack_known, known);
	bpf_map__set_max_entries(object->maps.stack_scratch, cpus + 1);
	return stacks;
}

static void follow_mappings(struct stacks *stacks, u64 until_ns)
{
	if (!stacks->feed)
		return;
	if (until_ns >= stacks->feed_read_ns) {
		stacks->feed_read_ns = clock_now_ns();
		mapping_feed_read(stacks->feed);
	}
	mapping_feed_apply(stacks->feed, stacks->symbols, until_ns);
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

static int on_copy(void *context, void *data, size_t size)
{
	struct stacks *stacks = context;
	const struct stack_copy *copy = data;
	struct known_stack known = { .next_copy_ns = copy->next_copy_ns };

	follow_mappings(stacks, copy->time_ns);

	bool is_ours = copy->tid == stacks->request->selection.command_pid && copy->before_exec;
	u32 id = is_ours ? symbols_intern(stacks->symbols, "[starting the command]").id
			 : stack_copy_read(copy, stacks->symbols, &known).id;

	remember(stacks, copy->site, id);
	known.site = id | SITE_IS_STACK;
	/* If the entry has been pushed out, the kernel will simply take another copy. */
	if (copy->key)
		bpf_map_update_elem(bpf_map__fd(stacks->object->maps.stack_known), &copy->key,
				    &known, BPF_EXIST);
	/* An error ends the poll, which could otherwise go on for as long as copies keep coming. */
	return copy->time_ns > stacks->poll_ns + IN_FLIGHT_NS ? -EAGAIN : 0;
}

struct error *stacks_start(struct stacks *stacks)
{
	if (!stacks)
		return NULL;
	stacks->ring = ring_buffer__new(bpf_map__fd(stacks->object->maps.stack_copies), on_copy,
					stacks, NULL);
	if (!stacks->ring)
		return error_errno(errno, "cannot map the buffer for stacks");
	stacks->symbols = symbols_new(true);
	symbols_read_kernel(stacks->symbols);
	stacks->feed = mapping_feed_open(stacks->object->rodata->setup.clock_offset_ns);
	for (size_t i = 0; i < stacks->request->selection.pids.len; i++)
		symbols_learn(stacks->symbols, stacks->request->selection.pids.at[i]);
	return NULL;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	ring_buffer__free(stacks->ring);
	mapping_feed_close(stacks->feed);
	symbols_free(stacks->symbols);
	map_free(&stacks->ids[0]);
	map_free(&stacks->ids[1]);
	vec_free(&stacks->defined);
	free(stacks);
}

void stacks_poll(struct stacks *stacks)
{
	if (!stacks)
		return;
	stacks->poll_ns = clock_now_ns();
	stacks->feed_read_ns = 0;
	ring_buffer__consume(stacks->ring);
	follow_mappings(stacks, stacks->poll_ns - IN_FLIGHT_NS);
	if (stacks->poll_ns >= stacks->sweep_ns) {
		symbols_sweep(stacks->symbols);
		stacks->sweep_ns = clock_now_ns() + SWEEP_EVERY_NS;
	}
}

static u32 id_of_site(struct stacks *stacks, u32 site)
{
	if (site & SITE_IS_STACK)
		return site & ~SITE_IS_STACK;
	if (site == SITE_OVER_BUDGET)
		return symbols_intern(stacks->symbols, "[not sampled]").id;

	const u32 *id = map_find(&stacks->ids[0], site) ?: map_find(&stacks->ids[1], site);

	return id ? *id : symbols_intern(stacks->symbols, "[stack buffer full]").id;
}

static u32 *site_of(struct event *event)
{
	if (event->kind == EV_SWITCH)
		return &event->sw.stack;
	return event->kind == EV_BEGIN ? &event->begin.stack : NULL;
}

static struct error *put_batch(struct stacks *stacks, struct event *events, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		u32 *site = site_of(&events[i]);

		if (!site || !*site)
			continue;

		u32 id = *site = id_of_site(stacks, *site);
		u8 *defined = vec_slot(&stacks->defined, id);

		if (id && !*defined)
			TRY(sink_put_text(stacks->next, events[0].time_ns, TEXT_STACK, id,
					  symbols_text(stacks->symbols, id)));
		*defined = true;
	}
	return stacks->next->put(stacks->next, events, count);
}

static struct error *put(struct sink *sink, const struct event *events, size_t count)
{
	struct stacks *stacks = container_of(sink, struct stacks, sink);
	struct event batch[BATCH];

	for (size_t at = 0; at < count; at += BATCH) {
		size_t size = min_u64(count - at, BATCH);

		memcpy(batch, events + at, size * sizeof(*batch));
		TRY(put_batch(stacks, batch, size));
	}
	return NULL;
}

struct sink *stacks_sink(struct stacks *stacks, struct sink *next)
{
	if (!stacks)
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
	}
	return sum;
}

static struct error *send_late_names(struct stacks *stacks, struct sink *sink)
{
	for (u32 id = 1; id < stacks->defined.len; id++) {
		const char *text = symbols_revise(stacks->symbols, id);

		if (text && stacks->defined.at[id])
			TRY(sink_put_text(sink, 0, TEXT_STACK, id, text));
	}
	return NULL;
}

struct error *stacks_finish(struct stacks *stacks, struct sink *sink)
{
	if (!stacks)
		return NULL;

	struct stack_counters counters = read_counters(stacks);

	TRY(send_late_names(stacks, sink));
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
	if (!stacks->feed)
		TRY(sink_note(sink,
			      "Short-lived processes may lack user frames, because perf events "
			      "were refused; run as root."));
	for (size_t i = 0;; i++) {
		AUTO_FREE char *note = symbols_note(stacks->symbols, i);

		if (!note)
			return NULL;
		TRY(sink_note(sink, "%s", note));
	}
}
