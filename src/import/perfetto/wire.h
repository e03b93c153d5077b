/* Reads the fields of a Protocol Buffers message. Damage sets the cursor's `overrun`. */
#pragma once

#include "base/cursor.h"

struct wire_field {
	u32 number;
	u64 value;	     /* of a varint; otherwise 0 */
	struct cursor bytes; /* of a string, a message or a packed array; otherwise empty */
};

static inline u64 wire_varint(struct cursor *cursor)
{
	u64 value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_u8(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_take(cursor, NEVER);
	return 0;
}

/* False at the end of the message. */
static inline bool wire_next(struct cursor *message, struct wire_field *field)
{
	enum { VARINT = 0, FIXED_64 = 1, LENGTH = 2, FIXED_32 = 5 };

	if (!cursor_left(message))
		return false;

	u64 tag = wire_varint(message), type = tag & 7;

	*field = (struct wire_field){ .number = tag >> 3, .bytes = cursor_over(NULL, 0, false) };
	if (type == VARINT) {
		field->value = wire_varint(message);
	} else if (type == LENGTH) {
		u64 size = wire_varint(message);
		const u8 *bytes = cursor_take(message, size);

		field->bytes = cursor_over(bytes, bytes ? size : 0, false);
	} else {
		cursor_take(message, type == FIXED_64 ? 8 : type == FIXED_32 ? 4 : NEVER);
	}
	return !message->overrun;
}

/* The first field of that number, which is empty and has the number 0 if there is none. */
static inline struct wire_field wire_find(struct cursor message, u32 number)
{
	struct wire_field field;

	while (wire_next(&message, &field)) {
		if (field.number == number)
			return field;
	}
	return (struct wire_field){ .bytes = cursor_over(NULL, 0, false) };
}
