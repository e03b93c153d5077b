#include "import/markers.h"

#include "base/text.h"

#define MAX_NAME 255
#define MAX_NAMES 65536 /* some applications put a serial number in each */
#define RETURN_SUFFIX "__return"

void markers_free(struct marker_table *markers)
{
	map_free(&markers->ids);
	vec_free(&markers->names);
	vec_free(&markers->probes);
}

u32 markers_name(struct marker_table *markers, const char *name, size_t size)
{
	size = strnlen(name, min_u64(size, MAX_NAME));

	u32 *id = map_find_key(&markers->ids, name, size);

	if (id)
		return *id;
	if (markers->names.len >= MAX_NAMES) {
		markers->too_many_names = true;
		name = "(other)";
		size = strlen(name);
	}
	id = map_slot_key(&markers->ids, name, size, sizeof(*id));
	if (!*id) {
		vec_push(&markers->names, map_key(id));
		*id = markers->names.len;
	}
	return *id;
}

u32 markers_name_probe(struct marker_table *markers, const char *name, size_t size)
{
	size_t known = markers->names.len, stem = sub_or_zero(size, strlen(RETURN_SUFFIX));
	u32 id = markers_name(markers, name, size);

	if (id <= known || !stem || memcmp(name + stem, RETURN_SUFFIX, size - stem) != 0)
		return id;

	const char *colon = memchr(name, ':', stem), *function = colon ? colon + 1 : name;
	u32 entry = markers_name(markers, name, stem);

	/* Entries that were delivered as instants can only be paired with instants. */
	if (vec_slot(&markers->probes, entry)->delivered || markers->too_many_names)
		return id;

	u32 span = markers_name(markers, function, name + stem - function);

	markers->probes.at[entry].span = span;
	*vec_slot(&markers->probes, id) = (struct probe_role){ .span = span, .ends = true };
	return id;
}

void markers_resolve_probe(struct marker_table *markers, struct tracepoint *tp)
{
	struct probe_role *role = vec_slot(&markers->probes, tp->value);

	role->delivered = true;
	/* The kernel leaves the flags of a uprobe's event uninitialised. */
	tp->context = tp->context ? CONTEXT_THREAD : CONTEXT_UNKNOWN;
	tp->kind = !role->span ? TP_INSTANT : role->ends ? TP_SPAN_END : TP_SPAN_BEGIN;
	tp->value = role->span ?: tp->value;
}

bool markers_read_atrace(struct marker_table *markers, const char *text, size_t size,
			 struct tracepoint *tp)
{
	const char *end = text + strnlen(text, size), *name = text + 2;

	while (end > text && (end[-1] == '\n' || end[-1] == ' '))
		end--;
	if (end == text || (end - text > 1 && text[1] != '|'))
		return false;
	/* An end closes the innermost span, whatever else it says. */
	if (*text == 'E') {
		tp->kind = TP_SPAN_END;
		tp->value = 0;
		return true;
	}
	while (name < end && is_digit(*name))
		name++;
	if (name >= end || *name++ != '|')
		return false;
	markers->asynchronous += *text == 'S' || *text == 'G';
	markers->counters += *text == 'C';
	if (*text != 'B' && *text != 'I')
		return false;
	tp->kind = *text == 'B' ? TP_SPAN_BEGIN : TP_INSTANT;
	tp->value = name < end ? markers_name(markers, name, end - name)
			       : markers_name(markers, "(unnamed)", MAX_NAME);
	return true;
}
