#include "base/parse.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "core/event.h"

#define MAX_DURATION_NS (100ULL * 365 * 24 * 3600 * NS_PER_S)
#define MAX_ID 0x7fffffff

struct unit {
	const char *name;
	u64 factor;
};

/* Reads digits and moves past them. Fails if there are none, or if they exceed `max`. */
static bool take_number(const char **text, u64 max, u64 *value)
{
	const char *start = *text;

	for (*value = 0; is_digit(**text); ++*text)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value) || *value > max)
			return false;
	return *text > start;
}

/* A decimal number and one of `units`, in integers so that no nanosecond is rounded away. */
static bool take_quantity(const char *text, const struct unit *units, u64 max, u64 *value)
{
	u64 whole = 0;

	text += strspn(text, " +");
	if (!(text[0] == '.' && is_digit(text[1])) && !take_number(&text, max, &whole))
		return false;

	const char *fraction = text + (*text == '.');
	const char *end = fraction + strspn(fraction, "0123456789");
	const char *name = end + strspn(end, " ");
	u64 part = 0;

	while (units->name && strcasecmp(units->name, name) != 0)
		units++;
	if (!units->name)
		return false;
	while (end > fraction)
		part = (part + (u64)(*--end - '0') * units->factor) / 10;
	return !__builtin_mul_overflow(whole, units->factor, value) &&
	       !__builtin_add_overflow(*value, part, value) && *value <= max;
}

struct error *parse_duration(const char *text, u64 *ns)
{
	static const struct unit units[] = {
		{ "", NS_PER_S },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "\u00b5s", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ "d", 86400 * NS_PER_S },
		{ NULL },
	};

	if (!take_quantity(text, units, MAX_DURATION_NS, ns))
		return error_usage("'%s' is not a duration; write it like 500ms, 10s or 2m", text);
	return NULL;
}

struct error *parse_size(const char *text, u64 *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "B", 1 },		  { "K", 1 << 10 },   { "kB", 1000 },
		{ "KiB", 1 << 10 }, { "M", 1 << 20 },	  { "MB", 1000000 },  { "MiB", 1 << 20 },
		{ "G", 1 << 30 },   { "GB", 1000000000 }, { "GiB", 1 << 30 }, { NULL },
	};

	if (!take_quantity(text, units, 1ULL << 50, bytes))
		return error_usage("'%s' is not a size; write it like 64K, 100M or 2G", text);
	return NULL;
}

struct error *parse_count(const char *text, u64 max, u64 *count)
{
	const char *at = text;

	if (!take_number(&at, max, count) || *at)
		return error_usage("'%s' is not a whole number from 0 to %llu", text, max);
	return NULL;
}

struct error *parse_ids(const char *text, u32_vec *ids)
{
	static const char separators[] = ", \t\n";
	const char *at = text + strspn(text, separators);

	do {
		u64 id;

		if (!take_number(&at, MAX_ID, &id) || !id)
			return error_usage("'%s' is not a list of ids like 1200,1207; "
					   "to select by name, use -n",
					   text);
		vec_push(ids, (u32)id);
		at += strspn(at, separators);
	} while (*at);
	return NULL;
}

static bool take_cpu_range(const char **text, u32_vec *cpus)
{
	u64 first, last;

	if (!take_number(text, MAX_CPUS - 1, &first))
		return false;
	last = first;
	if (**text == '-') {
		++*text;
		if (!take_number(text, MAX_CPUS - 1, &last) || last < first)
			return false;
	}
	while (first <= last)
		vec_push(cpus, (u32)first++);
	return true;
}

struct error *parse_cpus(const char *text, u32_vec *cpus)
{
	for (const char *at = text; take_cpu_range(&at, cpus); at++) {
		if (!*at)
			return NULL;
		if (*at != ',')
			break;
	}
	return error_usage("'%s' is not a list of CPUs below %d, like 0-3,8", text, MAX_CPUS);
}
