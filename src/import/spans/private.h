/* What the readers of the formats share with the log that they fill. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "import/spans/log.h"

/* Of one CSV row or one JSON span. */
enum { MAX_RECORD_BYTES = 1 << 20 };

/* Spans in order: those at hand, and the rest of them in the temporary file. */
struct sorted_run {
	VEC(struct logged_span) spans;
	size_t next;
	u64 offset;
	u64 left;
};

struct span_log {
	struct span_log_facts facts;
	struct map name_ids;
	string_vec names;
	struct sorted_run filling;
	VEC(struct sorted_run) runs;
	struct sorted_run *earliest;
	FILE *spill;
};

MUST_USE struct error *span_log_add(struct span_log *log, const char *name,
				    struct logged_span span);
MUST_USE struct error *span_log_read_csv(struct span_log *log, FILE *file);
MUST_USE struct error *span_log_read_json(struct span_log *log, FILE *file);
