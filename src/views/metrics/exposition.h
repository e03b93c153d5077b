/* Prometheus's text format. */
#pragma once

#include "base/text.h"
#include "views/metrics/series.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends every metric to `page`. What the source cannot know has no series. */
void exposition_write(strbuf *page, const struct series_set *set, const struct source_info *info,
		      u64 unix_time_ns);
