/* The id that a linker gives to each build of a program. */
#pragma once

#include "base/text.h"

enum { BUILD_ID_MAX = 20 };

struct build_id {
	u8 bytes[BUILD_ID_MAX];
	u8 size; /* 0: none. Trailing zeroes, with which old perf files pad, are ignored */
};

struct build_id build_id_in_notes(const void *notes, size_t size);
bool build_id_equal(const struct build_id *a, const struct build_id *b);
/* In hexadecimal, with `separator` after the first byte. */
struct label build_id_text(const struct build_id *id, const char *separator);
