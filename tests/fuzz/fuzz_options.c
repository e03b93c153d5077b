/* Values from the command line, and names on their way out. The input is "VALUE\nNAME". */
#include <fnmatch.h>
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/parse.h"
#include "base/pattern.h"
#include "base/text.h"

#define REQUIRE(condition)                                                      \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			abort();                                                \
		}                                                               \
	} while (0)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static bool accepted(struct error *error)
{
	if (!error)
		return true;
	REQUIRE(error->kind == ERROR_USAGE && *error->message);
	error_free(error);
	return false;
}

static void check_quantities(const char *value)
{
	u64 got, again;

	if (accepted(parse_duration(value, &got))) {
		REQUIRE(accepted(parse_duration(text_label("%lluns", got).s, &again)));
		REQUIRE(again == got);
		/* What we print to three digits can be typed back. */
		if (got < 3600 * NS_PER_S) {
			REQUIRE(accepted(parse_duration(text_time(got).s, &again)));
			REQUIRE((again > got ? again - got : got - again) <= got / 100);
		}
	}
	if (accepted(parse_size(value, &got)))
		REQUIRE(got >= strtoull(value, NULL, 10) && *text_bytes(got).s);
	if (accepted(parse_count(value, 1000000, &got)))
		REQUIRE(got <= 1000000 && got == strtoull(value, NULL, 10));
}

static void check_lists(const char *value)
{
	u32_vec ids = { 0 }, cpus = { 0 };

	if (accepted(parse_ids(value, &ids))) {
		REQUIRE(ids.len > 0);
		vec_each(id, &ids)
			REQUIRE(*id > 0 && *id <= INT32_MAX);
	}
	if (accepted(parse_cpus(value, &cpus)))
		vec_each(cpu, &cpus)
			REQUIRE(*cpu < MAX_CPUS);
	vec_free(&ids);
	vec_free(&cpus);
}

/* Leaves out what POSIX leaves open, and what we do not offer: named classes, for one. */
static bool fnmatch_agrees_on(const char *pattern)
{
	const char *bracket = strrchr(pattern, '[');
	size_t length = strlen(pattern);

	if (strstr(pattern, "[:") || strstr(pattern, "[.") || strstr(pattern, "[="))
		return false;
	if (bracket && (pattern[length - 1] == '-' || strstr(pattern, "-]-")))
		return false;
	return pattern[length - 1] != '\\';
}

static void check_pattern(const char *pattern, const char *name)
{
	char comm[COMM_SIZE];
	struct glob glob;

	snprintf(comm, sizeof(comm), "%s", name);
	if (!accepted(pattern_compile(pattern, &glob)))
		return;

	bool matched = glob_match(&glob, comm);

	/* A name of 15 bytes may have been cut, so longer patterns match it too. */
	if (fnmatch_agrees_on(pattern) && (!matched || strlen(comm) < COMM_SIZE - 1))
		REQUIRE(matched == (fnmatch(pattern, comm, 0) == 0));
}

static void require_printable(const char *text)
{
	static locale_t utf8;
	mbstate_t state = { 0 };
	wchar_t code;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	REQUIRE(utf8 && uselocale(utf8));
	for (size_t left = strlen(text), used; left; text += used, left -= used) {
		used = mbrtowc(&code, text, left, &state);
		REQUIRE(used <= left && code <= 0x10ffff);
		REQUIRE(code >= ' ' && (code < 0x7f || code > 0x9f));
		REQUIRE((code < 0x202a || code > 0x202e) && (code < 0x2066 || code > 0x2069));
	}
	uselocale(LC_GLOBAL_LOCALE);
}

static void check_text(const char *name, size_t columns)
{
	char *clean = text_clean(name), *twice = text_clean(clean);
	char comm[COMM_SIZE];

	require_printable(clean);
	REQUIRE(strcmp(clean, twice) == 0);
	REQUIRE(text_fit(clean, text_width(clean)) == strlen(clean));
	clean[text_fit(clean, columns)] = '\0';
	require_printable(clean);
	REQUIRE(text_width(clean) <= columns);
	snprintf(comm, sizeof(comm), "%s", name);
	require_printable(text_comm(comm).s);
	free(clean);
	free(twice);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *value = strndup((const char *)data, size), *name = strchrnul(value, '\n');

	if (*name)
		*name++ = '\0';
	check_quantities(value);
	check_lists(value);
	check_pattern(value, name);
	check_text(name, size % 32);
	free(value);
	return 0;
}
