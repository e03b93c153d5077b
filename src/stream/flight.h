/* A flight recorder's buffer: the latest events, in a fixed amount of memory. */
#pragma once

#include "stream/source.h"

/*
 * Keeps the events that tell what happened. Texts, quotas and running totals are left out: they are
 * not tied to a moment. Each event that makes room goes to `past`, in order.
 */
struct flight *flight_new(size_t bytes, struct sink *past);
void flight_free(struct flight *flight);
struct sink *flight_sink(struct flight *flight);

/* Passes on the events before `time_ns`, then an EV_CLOCK at that time. */
MUST_USE struct error *flight_drop_before(struct flight *flight, u64 time_ns);
/* Delivers a copy of all that is kept. */
MUST_USE struct error *flight_replay(const struct flight *flight, struct sink *sink);
