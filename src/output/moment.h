/* Points in time, in the clock that the reader asked for. */
#pragma once

#include "base/text.h"
#include "model/model.h"

enum time_base { TIME_RELATIVE, TIME_MONOTONIC, TIME_WALL };

/* By enum time_base, ending in NULL. */
extern const char *const time_base_names[];
#define TIME_BASE_HELP "times since the start, since boot, or of day"

/* Refuses a base that the source cannot give, and adds a note on one that it gives only roughly. */
MUST_USE struct error *moment_check(struct model *model, enum time_base base);

/* Since the trace began, in the trace's own clock, or since 1970. */
u64 moment_ns(const struct model *model, enum time_base base, u64 time_ns);
/* "2.005301" in seconds, or "14:03:27.005301" in local time. */
struct label moment_text(const struct model *model, enum time_base base, u64 time_ns);
/* The usual width of that text. */
u8 moment_width(enum time_base base);
