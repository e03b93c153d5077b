#include "base/timestamp.h"

#include <time.h>

#include "base/parse.h"
#include "base/text.h"

#define YEAR_NS (NS_PER_S * 86400 * 366)

static u64 distance(u64 a, u64 b)
{
	return max_u64(a, b) - min_u64(a, b);
}

static bool is_duration(const char *text, u64 *ns)
{
	struct error *error = parse_duration(text, ns);

	error_free(error);
	return !error;
}

/* Logs count seconds, milliseconds, microseconds or nanoseconds, which the digits tell apart. */
static bool is_unix_time(const char *text, u64 *ns)
{
	size_t digits = strspn(text, "0123456789");
	const char *unit = digits > 17 ? "ns" : digits > 14 ? "us" : digits > 11 ? "ms" : "s";

	return digits && is_duration(text_label("%s%s", text, unit).s, ns) &&
	       !text[strspn(text, "0123456789.")];
}

static const char *take_fraction(const char *text, u64 *ns)
{
	if ((*text != '.' && *text != ',') || !is_digit(text[1]))
		return text;
	text++;
	for (u64 unit = NS_PER_S / 10; is_digit(*text); unit /= 10)
		*ns += unit * (u64)(*text++ - '0');
	return text;
}

/* -1 if `zone` is neither an offset, nor UTC, nor absent or the local zone's name. */
static time_t seconds_of(struct tm day, const char *zone)
{
	struct tm offset = { 0 };
	const char *rest = strptime(zone, "%z", &offset);

	if (rest && (!*rest || *rest == ' '))
		return timegm(&day) - offset.tm_gmtoff;
	if (!strcmp(zone, "UTC") || !strcmp(zone, "GMT"))
		return timegm(&day);
	day.tm_isdst = !*zone ? -1 : strcmp(zone, tzname[0]) != 0;
	return !*zone || !day.tm_isdst || !strcmp(zone, tzname[1]) ? mktime(&day) : -1;
}

static bool is_date(const char *text, const char *format, u64 near_ns, u64 *ns)
{
	time_t near = (time_t)(near_ns / NS_PER_S);
	struct tm day;
	u64 fraction_ns = 0;

	localtime_r(&near, &day);
	day.tm_sec = 0;
	if (!(text = strptime(text, format, &day)))
		return false;
	text = take_fraction(text, &fraction_ns);
	*ns = NEVER;
	for (int step = -1; step <= 1; step++) {
		struct tm other = day;

		other.tm_mday += strstr(format, "%d") ? 0 : step;
		other.tm_year += strstr(format, "%d") && !strstr(format, "%Y") ? step : 0;

		time_t seconds = seconds_of(other, text + strspn(text, " "));
		u64 candidate = (u64)seconds * NS_PER_S + fraction_ns;

		if (seconds > 0 && seconds < 9000000000 &&
		    distance(candidate, near_ns) < distance(*ns, near_ns))
			*ns = candidate;
	}
	return *ns != NEVER;
}

static bool is_wall_time(const char *text, u64 near_ns, u64 *ns)
{
	static const char *const formats[] = {
		"%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d %T", "%d/%b/%Y:%T",
		"%d/%b/%Y %T", "%d %b %Y %T", "%b %d %T",    "%a, %d %b %Y %T",
		"%T",	       "%Y-%m-%dT%R", "%Y-%m-%d %R",
	};

	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (is_date(text, formats[i], near_ns, ns))
			return true;
	return *text == '@' && is_unix_time(text + 1, ns);
}

struct error *timestamp_parse(const char *text, u64 near_unix_ns, struct timestamp *out)
{
	const char *start = text + strspn(text, "[ ");
	AUTO_FREE char *bare = xstrndup(start, strcspn(start, "]"));
	bool bracketed = *text == '[';

	out->kind = TIMESTAMP_WALL;
	if (is_wall_time(bare, near_unix_ns, &out->ns) ||
	    (is_unix_time(bare, &out->ns) && near_unix_ns &&
	     distance(out->ns, near_unix_ns) < YEAR_NS))
		return NULL;
	out->kind =
		bracketed || starts_with(bare, "mono:") ? TIMESTAMP_MONOTONIC : TIMESTAMP_OFFSET;
	if (is_duration(starts_with(bare, "mono:") ? bare + strlen("mono:") : bare, &out->ns))
		return NULL;
	out->kind = TIMESTAMP_WALL;
	if (is_unix_time(bare, &out->ns))
		return NULL;
	return error_usage("'%s' is not a duration or a time; write it like 500ms, 14:03:07.250, "
			   "2026-01-31T14:03:07Z, @1769868187 or mono:8123.456",
			   text);
}
