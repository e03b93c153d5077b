#include "stream/flight.h"

#include <string.h>

#define LEFT_OUT                                                                               \
	(BIT(EV_TEXT) | BIT(EV_QUOTA) | BIT(EV_TOTALS) | BIT(EV_COUNTERS) | BIT(EV_ESTIMATE) | \
	 BIT(EV_CPU_TIMES) | BIT(EV_CPU_SPLIT))

struct flight {
	struct sink sink;
	struct sink *past;
	struct event *ring;
	size_t capacity;
	size_t oldest;
	size_t count;
};

static size_t wrap(const struct flight *flight, size_t position)
{
	return position < flight->capacity ? position : position - flight->capacity;
}

static struct error *drop_oldest(struct flight *flight)
{
	const struct event *event = &flight->ring[flight->oldest];

	flight->oldest = wrap(flight, flight->oldest + 1);
	flight->count--;
	return sink_put(flight->past, event);
}

static struct error *put(struct sink *sink, const struct event *events, size_t count)
{
	struct flight *flight = container_of(sink, struct flight, sink);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind >= EV_KIND_COUNT || (BIT(event->kind) & LEFT_OUT))
			continue;
		if (flight->count == flight->capacity)
			TRY(drop_oldest(flight));
		flight->ring[wrap(flight, flight->oldest + flight->count++)] = *event;
	}
	return NULL;
}

struct flight *flight_new(size_t bytes, struct sink *past)
{
	struct flight *flight = NEW(struct flight);

	flight->sink.put = put;
	flight->past = past;
	flight->capacity = max_u64(bytes / sizeof(struct event), 1);
	flight->ring = xcalloc(flight->capacity, sizeof(struct event));
	return flight;
}

void flight_free(struct flight *flight)
{
	if (flight)
		free(flight->ring);
	free(flight);
}

struct sink *flight_sink(struct flight *flight)
{
	return &flight->sink;
}

struct error *flight_drop_before(struct flight *flight, u64 time_ns)
{
	struct event clock = {
		.time_ns = time_ns, .tid = TID_NONE, .cpu = CPU_NONE, .kind = EV_CLOCK
	};

	while (flight->count && flight->ring[flight->oldest].time_ns < time_ns)
		TRY(drop_oldest(flight));
	/* Going back to the front when there is room keeps a quiet recorder's pages untouched. */
	if (flight->oldest > 2 * flight->count &&
	    flight->oldest + flight->count <= flight->capacity) {
		memcpy(flight->ring, flight->ring + flight->oldest,
		       flight->count * sizeof(struct event));
		flight->oldest = 0;
	}
	return sink_put(flight->past, &clock);
}

struct error *flight_replay(const struct flight *flight, struct sink *sink)
{
	size_t unwrapped = min_u64(flight->count, flight->capacity - flight->oldest);

	TRY(sink->put(sink, flight->ring + flight->oldest, unwrapped));
	return sink->put(sink, flight->ring, flight->count - unwrapped);
}
