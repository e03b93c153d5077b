#include "import/formats.h"

#include "base/text.h"
#include "import/load.h"

#define MAX_PAYLOAD 0xffff

static struct format_field field_of(struct event_format *format,
				    const struct tep_format_field *field, bool text)
{
	struct format_field result = {};

	if (!field || field->offset < 0 || field->size <= 0 ||
	    (u64)field->offset + field->size > MAX_PAYLOAD)
		return result;
	result.dynamic = text && (field->flags & TEP_FIELD_IS_DYNAMIC);
	result.relative = result.dynamic && starts_with(field->type, "__rel_loc");
	if (result.dynamic ? field->size != 4
			   : !text && (field->size > 8 || field->size & (field->size - 1)))
		return (struct format_field){};
	result.offset = field->offset;
	result.size = field->size;
	format->min_size = max_u64(format->min_size, result.offset + result.size);
	return result;
}

static void add_number(struct event_format *format, const struct tep_format_field *source,
		       size_t place)
{
	struct format_field field = field_of(format, source, false);

	if (!field.size || format->number_count == ARRAY_SIZE(format->numbers))
		return;
	if (field.size == 8 && format->big_endian)
		field.offset += 4;
	format->plain &= field.size >= 4;
	format->numbers[format->number_count++] =
		(struct format_number){ field.offset, min_u64(field.size, 4), place };
}

static void recognise_marker(struct event_format *format, struct tep_event *event)
{
	const struct tep_format_field *text = tep_find_field(event, "buf");

	if (tep_find_field(event, "__probe_ip") || tep_find_field(event, "__probe_func")) {
		format->kind = TP_PROBE;
		snprintf(format->probe_name, sizeof(format->probe_name), "%s:%s", event->system,
			 event->name);
	} else if (!strcmp(event->name, "print") && text && (u32)text->offset <= MAX_PAYLOAD) {
		format->kind = TP_OTHER;
		format->min_size = format->marker_offset = text->offset;
	}
}

struct event_format format_of(struct tep_event *event, bool big_endian)
{
	struct event_format format = { .kind = tracepoint_kind_of(event->name, strlen(event->name)),
				       .big_endian = big_endian,
				       .plain = !big_endian };

	if (format.kind == TP_NONE)
		recognise_marker(&format, event);
	format.flags = field_of(&format, tep_find_common_field(event, "common_flags"), false);
	add_number(&format, tep_find_common_field(event, "common_pid"),
		   offsetof(struct tracepoint, current));
	for (struct tep_format_field *field = event->format.fields; field; field = field->next) {
		enum role role = tracepoint_role_of(format.kind, field->name);

		if (role < ROLE_COMM)
			add_number(&format, field,
				   offsetof(struct tracepoint, numbers) + role * sizeof(u32));
		else if (role < ROLE_COUNT)
			format.names[role - ROLE_COMM] = field_of(&format, field, true);
	}
	return format;
}

enum encoding format_encoding(const char *text, size_t size)
{
	if (memmem(text, size, "\"I\"", 3))
		return ENCODING_REPORTED;
	return memmem(text, size, "\"x\"", 3) ? ENCODING_OLD : ENCODING_UNSURE;
}

static u32 number_at(const u8 *at, size_t size, bool big_endian)
{
	if (size == 4)
		return load_u32(at, big_endian);
	return size == 2 ? (u32)(s16)load_u16(at, big_endian) : *at;
}

/* What follows the NUL of a name can be left over from an earlier one. */
static inline void copy_comm(char *comm, const u8 *bytes)
{
	const u64 ones = 0x0101010101010101;
	u64 words[] = { load_u64(bytes, false), load_u64(bytes + 8, false) << 8 >> 8 };
	u64 keep = ~0ULL;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		u64 nuls = (words[i] - ones) & ~words[i] & ones << 7;
		u64 word = htole64(words[i] & keep & (nuls ^ (nuls - 1)));

		memcpy(comm + i * sizeof(word), &word, sizeof(word));
		keep = nuls ? 0 : keep;
	}
}

/* Narrows a dynamic field to the text that it points at. */
static struct format_field text_at(const u8 *payload, size_t size, struct format_field field,
				   bool big_endian)
{
	u32 word = load_u32(payload + field.offset, big_endian);
	u32 offset = (word & 0xffff) + (field.relative ? field.offset + field.size : 0);

	if (offset + (word >> 16) > min_u64(size, MAX_PAYLOAD))
		return (struct format_field){};
	return (struct format_field){ .offset = offset, .size = word >> 16 };
}

CORE_INLINE void decode_numbers(const struct event_format *format, const u8 *payload,
				struct tracepoint *tp, bool plain)
{
	const struct format_number *end = format->numbers + format->number_count;

	for (const struct format_number *number = format->numbers; number < end; number++) {
		const u8 *at = payload + number->offset;

		*(u32 *)((u8 *)tp + number->place) =
			plain ? load_u32(at, false)
			      : number_at(at, number->size, format->big_endian);
	}
}

static __attribute__((noinline)) void decode_text(const struct event_format *format, enum role role,
						  const u8 *payload, size_t size,
						  struct tracepoint *tp, struct trace *trace)
{
	struct format_field field = format->names[role - ROLE_COMM];

	if (field.dynamic)
		field = text_at(payload, size, field, format->big_endian);

	const char *text = (const char *)payload + field.offset;

	if (format->kind == TP_IRQ_ENTRY)
		trace_name_irq(trace, tp->value, text, field.size);
	else
		tracepoint_set_name(tp, role, text, field.size);
}

static __attribute__((noinline)) void decode_marker(const struct event_format *format,
						    const u8 *payload, size_t size,
						    struct tracepoint *tp,
						    struct marker_table *markers)
{
	if (format->kind == TP_PROBE)
		tp->value =
			markers_name_probe(markers, format->probe_name, strlen(format->probe_name));
	else
		markers_read_atrace(markers, (const char *)payload + format->marker_offset,
				    size - format->marker_offset, tp);
}

bool format_decode(const struct event_format *format, const u8 *payload, size_t size,
		   struct tracepoint *tp, struct trace *trace)
{
	if (size < format->min_size)
		return false;
	if (format->flags.size == 1)
		tp->context = tracepoint_context(payload[format->flags.offset]);
	if (format->plain)
		decode_numbers(format, payload, tp, true);
	else
		decode_numbers(format, payload, tp, false);
#pragma GCC unroll 2
	for (size_t i = 0; i < ARRAY_SIZE(format->names); i++) {
		if (format->names[i].size == COMM_SIZE)
			copy_comm(tp->names[i], payload + format->names[i].offset);
		else if (format->names[i].size)
			decode_text(format, ROLE_COMM + i, payload, size, tp, trace);
	}
	if (format->kind >= TP_OTHER)
		decode_marker(format, payload, size, tp, trace_markers(trace));
	return true;
}
