/*
 * Reads untrusted bytes. A read past the end yields zeroes and sets `overrun`, which stays set, so
 * a parser checks once per record.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "core/types.h"

struct cursor {
	const u8 *at;
	const u8 *end;
	bool big_endian;
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size, bool big_endian)
{
	const u8 *start = data ? data : (const void *)"";

	return (struct cursor){ .at = start, .end = start + size, .big_endian = big_endian };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* The next `size` bytes, or NULL. */
static inline const u8 *cursor_take(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor->at;

	if (size > cursor_left(cursor)) {
		cursor->at = cursor->end;
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += size;
	return start;
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const u8 *from = cursor_take(cursor, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

static inline u8 cursor_u8(struct cursor *cursor)
{
	u8 value;

	cursor_copy(cursor, &value, sizeof(value));
	return value;
}

#define CURSOR_INTEGER(bits)                                                             \
	static inline u##bits cursor_u##bits(struct cursor *cursor)                      \
	{                                                                                \
		u##bits value;                                                           \
		cursor_copy(cursor, &value, sizeof(value));                              \
		return cursor->big_endian ? be##bits##toh(value) : le##bits##toh(value); \
	}

CURSOR_INTEGER(16)
CURSOR_INTEGER(32)
CURSOR_INTEGER(64)

/* A NUL-terminated string, or "" if the NUL is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const u8 *nul = memchr(cursor->at, 0, cursor_left(cursor));
	const u8 *start = cursor_take(cursor, nul ? (u64)(nul - cursor->at) + 1 : NEVER);

	return start ? (const char *)start : "";
}
