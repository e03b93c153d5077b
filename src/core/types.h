/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Fixed-width types for code that is compiled for both the host and BPF, without a libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef short s16;
typedef int s32;
typedef long long s64;

#define CORE_INLINE static inline __attribute__((always_inline, unused))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1U << (n))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
/* A time that never comes, or a quantity that is not known. */
#define NEVER (~0ULL)
#define UNKNOWN_NS (~0ULL)

/* A growable array. base/vec.h has the operations. */
#define VEC(type)           \
	struct {            \
		type *at;   \
		size_t len; \
		size_t cap; \
	}

typedef VEC(u32) u32_vec;
typedef VEC(u64) u64_vec;
typedef VEC(u8) byte_vec;
typedef VEC(const char *) string_vec;

CORE_INLINE u64 min_u64(u64 a, u64 b)
{
	return a < b ? a : b;
}

CORE_INLINE u64 max_u64(u64 a, u64 b)
{
	return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
CORE_INLINE u64 sub_or_zero(u64 a, u64 b)
{
	return a > b ? a - b : 0;
}
