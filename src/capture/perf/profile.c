#include "capture/perf/profile.h"

#include <sys/resource.h>
#include <unistd.h>

#include "capture/machine.h"
#include "capture/perf_ring.h"

/* Each sample takes this much of the ring, however little of the stack is in use. */
enum { SAMPLED_STACK_BYTES = 16384 };

static bool may_open(const struct perf_event_attr *attr)
{
	AUTO_CLOSE int fd = perf_event_open(attr, 0, -1);

	return fd >= 0;
}

/* With kernel.perf_event_paranoid at 2, a timer that fires in the kernel gives no sample. */
static bool choose_attr(struct perf_event_attr *attr, u32 hz)
{
	struct perf_event_attr sampling = *attr;

	sampling.config = PERF_COUNT_SW_CPU_CLOCK;
	sampling.sample_period = NS_PER_S / hz;
	sampling.sample_type = WORKER_SAMPLE_TYPE;
	sampling.sample_regs_user = PERF_UNWIND_REGISTERS;
	sampling.sample_stack_user = SAMPLED_STACK_BYTES;
	sampling.mmap = sampling.mmap2 = sampling.exclude_idle = 1;
	sampling.read_format = 0;
	sampling.exclude_kernel = 0;
	if (!may_open(&sampling))
		sampling.exclude_kernel = sampling.exclude_callchain_kernel = 1;
	if (!may_open(&sampling))
		return false;
	sampling.read_format = attr->read_format;
	*attr = sampling;
	return true;
}

static struct error *hold(struct sink *sink, const struct event *events, size_t count)
{
	struct perf_profile *profile = container_of(sink, struct perf_profile, sink);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EV_TEXT)
			TRY(sink_put(profile->next, event));
		else
			vec_push(&profile->held, *event);
	}
	return NULL;
}

struct error *perf_profile_open(struct perf_profile *profile, const struct capture_request *request,
				struct perf_event_attr *attr)
{
	const struct stack_worker_setup setup = {
		.copies_fd = -1,
		.clock_offset_ns = machine_clock_offset_ns(),
		.pids = &request->selection.pids,
		.symbol_options = symbol_options_of(request->want),
		.whole_stacks = true,
		.nice = getpriority(PRIO_PROCESS, 0),
	};

	if (!(request->want & WANT_PROFILE) ||
	    !choose_attr(attr, request->profile_hz ?: USUAL_PROFILE_HZ))
		return NULL;
	profile->sink.put = hold;
	profile->without_kernel = attr->exclude_kernel;
	return stack_ids_open(&setup, &profile->ids);
}

void perf_profile_close(struct perf_profile *profile)
{
	stack_ids_close(profile->ids);
	vec_free(&profile->held);
}

struct sink *perf_profile_sink(struct perf_profile *profile, struct sink *next)
{
	profile->next = next;
	return profile->ids ? &profile->sink : next;
}

static struct error *pass_on(struct perf_profile *profile, u64 until_ns)
{
	struct sink *sink = stack_ids_sink(profile->ids, profile->next);
	struct event *held = profile->held.at;
	size_t count = 0;

	while (count < profile->held.len && held[count].time_ns <= until_ns)
		count++;
	if (!count)
		return NULL;
	TRY(sink->put(sink, held, count));
	profile->held.len -= count;
	memmove(held, held + count, profile->held.len * sizeof(*held));
	return NULL;
}

struct error *perf_profile_release(struct perf_profile *profile, u64 now_ns)
{
	TRY(stack_ids_send_texts(profile->ids, profile->next));
	return pass_on(profile, stack_ids_release_ns(profile->ids, now_ns));
}

struct error *perf_profile_finish(struct perf_profile *profile)
{
	TRY(stack_ids_finish(profile->ids, profile->next));
	TRY(pass_on(profile, NEVER));
	if (!profile->without_kernel)
		return NULL;
	return sink_note(profile->next,
			 "Time in the kernel could not be sampled, and is spread over the user "
			 "stacks; run as root, or set kernel.perf_event_paranoid to 1.");
}
