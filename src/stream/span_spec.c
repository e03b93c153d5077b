#include "stream/span_spec.h"

#include "base/text.h"

/* The comma between two names, which is not one inside a C++ template's arguments. */
static const char *find_separator(const char *names)
{
	for (int depth = 0; *names; names++) {
		depth += (*names == '<') - (*names == '>');
		if (*names == ',' && depth <= 0)
			return names;
	}
	return NULL;
}

/* Two probes that differ only in their last word, as query__start and query__done do, share a stem.
 */
static char *name_of_pair(const char *begin, const char *end, size_t provider_length)
{
	const char *last_word = strrchr(begin + provider_length, '_');
	size_t stem = last_word ? (size_t)(last_word - begin) : 0;

	if (stem && !strncmp(begin, end, stem + 1) && !strchr(end + stem + 1, '_')) {
		while (stem > provider_length && begin[stem - 1] == '_')
			stem--;
		if (stem > provider_length)
			return xstrndup(begin, stem);
	}
	return xasprintf("%s..%s", begin, end + provider_length);
}

static bool parse_usdt(const char *text, struct span_spec *spec)
{
	const char *colon = strchr(text, ':'), *comma = strchr(text, ',');

	if (!colon || colon == text || !colon[1] || (comma && (comma <= colon + 1 || !comma[1])))
		return false;

	int provider_length = (int)(colon + 1 - text);

	spec->kind = SPAN_USDT;
	spec->begin = xstrndup(text, strcspn(text, ","));
	if (comma)
		spec->end = xasprintf("%.*s%s", provider_length, text, comma + 1);
	spec->name = comma ? name_of_pair(spec->begin, spec->end, (size_t)provider_length)
			   : xstrdup(text);
	return !strpbrk(spec->begin + provider_length, ":") && !(comma && strpbrk(comma + 1, ":,"));
}

static bool parse_functions(const char *text, struct span_spec *spec)
{
	const char *comma = find_separator(text);

	spec->kind = comma ? SPAN_FUNCTIONS : SPAN_CALL;
	spec->begin = comma ? xstrndup(text, (size_t)(comma - text)) : xstrdup(text);
	spec->end = comma ? xstrdup(comma + 1) : NULL;
	spec->name = comma ? xasprintf("%s..%s", spec->begin, spec->end) : xstrdup(text);
	return *spec->begin && !(comma && (!comma[1] || find_separator(comma + 1)));
}

static bool parse_spec(const char *text, struct span_spec *spec)
{
	const char *colon = strchr(text, ':'), *rest = colon ? colon + 1 : "";

	spec->text = text;
	spec->nothrow = starts_with(text, "nothrow:");
	if (starts_with(text, "usdt:"))
		return parse_usdt(rest, spec);
	if (starts_with(text, "func:") || spec->nothrow)
		return parse_functions(rest, spec);
	spec->kind = strcmp(text, "burst") ? SPAN_MARKED : SPAN_BURST;
	if (starts_with(text, "marked:") && *rest)
		spec->name = xstrdup(rest);
	return spec->name || spec->kind == SPAN_BURST || !strcmp(text, "marked");
}

static bool is_repeated(const string_vec *texts, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!strcmp(texts->at[i], texts->at[index]))
			return true;
	return false;
}

struct error *span_specs_parse(const string_vec *texts, span_specs *specs)
{
	for (size_t i = 0; i < texts->len; i++)
		if (!is_repeated(texts, i) &&
		    !parse_spec(texts->at[i], vec_slot(specs, specs->len)))
			return error_usage(
				"--span: '%s' is not known; write usdt:PROVIDER:START,END, "
				"func:NAME, func:START,END, marked or burst",
				texts->at[i]);
	return NULL;
}

void span_specs_free(span_specs *specs)
{
	vec_each(spec, specs) {
		free(spec->begin);
		free(spec->end);
		free(spec->name);
	}
	vec_free(specs);
}

bool span_specs_need_probes(const span_specs *specs)
{
	vec_each(spec, specs)
		if (spec->kind != SPAN_BURST)
			return true;
	return false;
}

/*
 * perf calls a USDT probe sdt_PROVIDER:NAME and a function's probe_FILE:NAME, and numbers their
 * further locations. ftrace's text leaves out the part before the colon.
 */
static bool is_hit_of(const struct span_spec *spec, const char *probe, const char *suffix,
		      const char *instant)
{
	const char *colon = strchr(instant, ':');

	if (spec->kind != SPAN_USDT)
		instant = colon ? colon + 1 : instant;
	else if (!colon)
		probe = strchr(probe, ':') + 1;
	else if (starts_with(instant, "sdt_"))
		instant += strlen("sdt_");
	if (!starts_with(instant, probe) || !starts_with(instant + strlen(probe), suffix))
		return false;

	const char *rest = instant + strlen(probe) + strlen(suffix);

	return !*rest ||
	       (*rest == '_' && is_digit(rest[1]) && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool span_spec_chooses(const struct span_spec *spec, const char *name)
{
	if (spec->kind == SPAN_USDT && !spec->end)
		return is_hit_of(spec, spec->begin, "", name);
	return spec->name ? !strcmp(spec->name, name) : spec->kind == SPAN_MARKED;
}

bool span_spec_begins_at(const struct span_spec *spec, const char *instant)
{
	return (spec->end || spec->kind == SPAN_CALL) && is_hit_of(spec, spec->begin, "", instant);
}

bool span_spec_ends_at(const struct span_spec *spec, const char *instant)
{
	return spec->end ? is_hit_of(spec, spec->end, "", instant)
			 : spec->kind == SPAN_CALL &&
				   is_hit_of(spec, spec->begin, "__return", instant);
}
