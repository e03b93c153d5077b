/* A program's own log of spans: Chrome trace JSON, OTLP JSON or CSV, told apart by content. */
#pragma once

#include "base/error.h"

/* Times are in the log's clock. */
struct logged_span {
	u64 start_ns;
	u64 end_ns; /* NEVER if the log has no end for it */
	u64 tid;
	u32 name; /* for span_log_name */
	enum logged_kind { LOGGED_SPAN, LOGGED_INSTANT, LOGGED_END_ALONE } kind;
};

struct span_log_facts {
	u64 count;
	u64 first_ns;
	u64 last_ns;
	u64 threadless; /* left out, because they are asynchronous or name no thread */
	bool cut_short;
};

struct span_log;

/* Reads all of it, in any order, in bounded memory. `*out` needs closing even after an error. */
MUST_USE struct error *span_log_open(const char *path, struct span_log **out);
void span_log_close(struct span_log *log);

const struct span_log_facts *span_log_facts(const struct span_log *log);
/* Raw bytes. */
const char *span_log_name(const struct span_log *log, u32 name);
/* The span that starts next, an outer one before those in it; NULL after the last. */
const struct logged_span *span_log_peek(const struct span_log *log);
MUST_USE struct error *span_log_advance(struct span_log *log);
