/* Integers at any alignment, for bytes whose bounds have been checked. */
#pragma once

#include <endian.h>
#include <string.h>

#include "core/types.h"

#define LOAD_INTEGER(bits)                                                       \
	static inline u##bits load_u##bits(const u8 *at, bool big_endian)        \
	{                                                                        \
		u##bits value;                                                   \
		memcpy(&value, at, sizeof(value));                               \
		return big_endian ? be##bits##toh(value) : le##bits##toh(value); \
	}

LOAD_INTEGER(16)
LOAD_INTEGER(32)
LOAD_INTEGER(64)
