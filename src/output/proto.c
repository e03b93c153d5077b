#include "output/proto.h"

#include <string.h>

#include "stream/recording/format.h"

enum { WIRE_VARINT = 0, WIRE_LENGTH = 2 };

void proto_number(byte_vec *buffer, u32 field, u64 value)
{
	varint_append(buffer, field << 3 | WIRE_VARINT);
	varint_append(buffer, value);
}

void proto_string(byte_vec *buffer, u32 field, const char *text)
{
	varint_append(buffer, field << 3 | WIRE_LENGTH);
	blob_append(buffer, text, strlen(text));
}

void proto_fields(byte_vec *buffer, const byte_vec *fields)
{
	bytes_append(buffer, fields->at, fields->len);
}

size_t proto_begin(byte_vec *buffer, u32 field)
{
	varint_append(buffer, field << 3 | WIRE_LENGTH);
	return buffer->len;
}

void proto_end(byte_vec *buffer, size_t start)
{
	u8 length[MAX_VARINT_SIZE];
	size_t size = (size_t)(varint_put(length, buffer->len - start) - length);

	vec_reserve(buffer, buffer->len + size);
	memmove(buffer->at + start + size, buffer->at + start, buffer->len - start);
	memcpy(buffer->at + start, length, size);
	buffer->len += size;
}
