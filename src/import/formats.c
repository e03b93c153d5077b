#include "import/formats.h"

#include "import/load.h"

#define MAX_PAYLOAD 0xffff

static struct format_field field_of(struct format *format, const struct tep_format_field *field,
				    bool text)
{
	struct format_field result = {};

	if (!field || field->offset < 0 || field->size <= 0 ||
	    (u64)field->offset + field->size > MAX_PAYLOAD)
		return result;
	result.dynamic = text && (field->flags & TEP_FIELD_IS_DYNAMIC);
	result.relative = result.dynamic && !strncmp(field->type, "__rel_loc", 9);
	if (result.dynamic ? field->size != 4
			   : !text && (field->size > 8 || field->size & (field->size - 1)))
		return (struct format_field){};
	result.offset = field->offset;
	result.size = field->size;
	format->min_size = max_u64(format->min_size, result.offset + result.size);
	return result;
}

struct format format_of(struct tep_event *event, bool big_endian)
{
	struct format format = { tracepoint_kind_of(event->name, strlen(event->name)), big_endian };

	format.flags = field_of(&format, tep_find_common_field(event, "common_flags"), false);
	format.current = field_of(&format, tep_find_common_field(event, "common_pid"), false);
	for (struct tep_format_field *field = event->format.fields; field; field = field->next) {
		enum role role = tracepoint_role_of(format.kind, field->name);

		if (role != ROLE_COUNT)
			format.fields[role] = field_of(&format, field, role >= ROLE_COMM);
	}
	return format;
}

enum encoding format_encoding(const char *text, size_t size)
{
	if (memmem(text, size, "\"I\"", 3))
		return ENCODING_REPORTED;
	return memmem(text, size, "\"x\"", 3) ? ENCODING_OLD : ENCODING_UNSURE;
}

CORE_INLINE u32 number_at(const u8 *payload, struct format_field field, bool big_endian)
{
	const u8 *at = payload + field.offset;

	/* Of a long, only the low half matters. */
	if (field.size >= 4)
		return load_u32(big_endian ? at + field.size - 4 : at, big_endian);
	return field.size == 2 ? (u32)(s16)load_u16(at, big_endian) : *at;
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
	u32 word = number_at(payload, field, big_endian);
	u32 offset = (word & 0xffff) + (field.relative ? field.offset + field.size : 0);

	if (offset + (word >> 16) > min_u64(size, MAX_PAYLOAD))
		return (struct format_field){};
	return (struct format_field){ .offset = offset, .size = word >> 16 };
}

bool format_decode(const struct format *format, const u8 *payload, size_t size,
		   struct tracepoint *tp, struct trace *trace)
{
	bool big_endian = format->big_endian;

	if (size < format->min_size)
		return false;
	if (format->flags.size)
		tp->context = tracepoint_context(number_at(payload, format->flags, big_endian));
	if (format->current.size)
		tp->current = number_at(payload, format->current, big_endian);
#pragma GCC unroll 8
	for (int role = 0; role < ROLE_COMM; role++) {
		if (format->fields[role].size)
			tp->numbers[role] = number_at(payload, format->fields[role], big_endian);
	}
	for (int role = ROLE_COMM; role < ROLE_COUNT; role++) {
		struct format_field field = format->fields[role];

		if (!field.size)
			continue;
		if (field.dynamic)
			field = text_at(payload, size, field, big_endian);

		const char *text = (const char *)payload + field.offset;

		if (format->kind == TP_IRQ_ENTRY)
			trace_name_irq(trace, tp->value, text, field.size);
		else if (field.size >= COMM_SIZE)
			copy_comm(tp->names[role - ROLE_COMM], payload + field.offset);
		else
			tracepoint_set_name(tp, role, text, field.size);
	}
	return true;
}
