/* Parsers for values on the command line. Failures are usage errors that quote the value. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* "500ms", "1.5s", "2m", "1h", "10us", "5ns"; a bare number is seconds. Up to 100 years. */
MUST_USE struct error *parse_duration(const char *text, u64 *ns);
MUST_USE struct error *parse_count(const char *text, u64 max, u64 *count);
/* "4096", "64K", "100M", "2G", with an optional B or iB; powers of 1024. */
MUST_USE struct error *parse_size(const char *text, u64 *bytes);
/* Appends "12,34" (commas or spaces), which are positive process or thread ids. */
MUST_USE struct error *parse_ids(const char *text, u32_vec *ids);
/* Appends "0-3,8", the kernel's syntax for CPU lists. */
MUST_USE struct error *parse_cpus(const char *text, u32_vec *cpus);
