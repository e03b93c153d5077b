/* Every view. Each is defined in cmd_NAME.c. */
#pragma once

#include "cli/options.h"

extern const struct view view_stat, view_timehist, view_migrations, view_cpus, view_latency,
	view_explain, view_stacks, view_timeline, view_top, view_metrics, view_record, view_watch,
	view_doctor;
