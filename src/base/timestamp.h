/* A moment in a trace as the user gives it: an offset, or a time as a log prints it. */
#pragma once

#include "base/error.h"

struct timestamp {
	enum timestamp_kind { TIMESTAMP_OFFSET, TIMESTAMP_MONOTONIC, TIMESTAMP_WALL } kind;
	u64 ns; /* from the start of the trace, from boot, or from 1970 */
};

/*
 * Takes "1.5s" and other offsets; "[8123.456]" and "mono:8123.456"; "@1767225600.5"; ISO 8601; and
 * the dates of access logs, syslog and Redis. Without a zone, a time is local. A missing date or
 * year is the one nearest to `near_unix_ns`, and a plain number within a year of that is a Unix
 * time.
 */
MUST_USE struct error *timestamp_parse(const char *text, u64 near_unix_ns, struct timestamp *out);
