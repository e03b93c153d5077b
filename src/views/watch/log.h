/* What `watch` writes as it goes: paragraphs, one JSON object per line, or CSV rows of stalls. */
#pragma once

#include "output/output.h"
#include "views/watch/triggers.h"

struct watch_log {
	const struct output *out;
	const struct model *model;
	s64 realtime_offset_ns; /* as in source_info, but kept up to date */
};

void watch_log_begin(const struct watch_log *log);
void watch_log_stall(const struct watch_log *log, const struct stall *stall);
/* CSV has no place for these three, so there they go to standard error. */
void watch_log_untold(const struct watch_log *log, struct trigger_counts untold);
void watch_log_saved(const struct watch_log *log, const char *path, u64 window_ns, u64 bytes);
void watch_log_end(const struct watch_log *log, struct trigger_counts total, u64 over_ns);
