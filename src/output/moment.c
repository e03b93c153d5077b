#include "output/moment.h"

#include <string.h>
#include <time.h>

const char *const time_base_names[] = { "relative", "monotonic", "wall", NULL };

struct error *moment_check(struct model *model, enum time_base base)
{
	const char *clock = model->info->clock;

	if (base == TIME_WALL && !model->info->realtime_offset_ns)
		return error_new("this trace does not hold the time of day; "
				 "use --clock relative or --clock monotonic");
	if (base == TIME_MONOTONIC && !(clock && strcmp(clock, "monotonic") == 0))
		model_note(model,
			   "Times are in the trace's own clock (%s), which may differ from "
			   "CLOCK_MONOTONIC.",
			   clock ? clock : "not named");
	return NULL;
}

u64 moment_ns(const struct model *model, enum time_base base, u64 time_ns)
{
	if (base == TIME_RELATIVE)
		return sub_or_zero(time_ns, model->origin_ns);
	return base == TIME_WALL ? time_ns + (u64)model->info->realtime_offset_ns : time_ns;
}

struct label moment_text(const struct model *model, enum time_base base, u64 time_ns)
{
	u64 ns = moment_ns(model, base, time_ns);
	u64 us = ns % NS_PER_S / NS_PER_US;
	time_t seconds = (time_t)(ns / NS_PER_S);
	struct tm day;

	if (base == TIME_WALL && localtime_r(&seconds, &day))
		return text_label("%02d:%02d:%02d.%06llu", day.tm_hour, day.tm_min, day.tm_sec, us);
	return text_label("%llu.%06llu", ns / NS_PER_S, us);
}

u8 moment_width(enum time_base base)
{
	return base == TIME_RELATIVE ? 10 : 15;
}
