/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Log-linear histogram buckets: each power of two is split into 2^bits equal parts. */
#pragma once

#include "core/types.h"

/* BPF has no instruction for this. `value` is not 0. */
CORE_INLINE u32 hist_log2(u64 value)
{
#ifdef __bpf__
	u32 log = 0;

#pragma unroll
	for (u32 shift = 32; shift; shift /= 2) {
		/* Branch-free, so that the verifier has one path to walk. */
		u32 step = (u32)((0 - (value >> shift)) >> 63) * shift;

		value >>= step;
		log += step;
	}
	return log;
#else
	return 63 - (u32)__builtin_clzll(value);
#endif
}

CORE_INLINE u32 hist_bucket(u64 value, u32 bits)
{
	u32 shift = hist_log2(value | 1ULL << bits) - bits;

	return (shift << bits) + (u32)(value >> shift);
}

/* The least value in `bucket`. The next bucket's is its exclusive upper bound. */
CORE_INLINE u64 hist_bucket_start(u32 bucket, u32 bits)
{
	u32 shift = (bucket >> bits) ? (bucket >> bits) - 1 : 0;

	return (u64)(bucket - (shift << bits)) << shift;
}

/*
 * Small enough to keep in the kernel for every thread: microseconds, four buckets per power of
 * two, the last of which takes everything from 29 s on. Counts wrap, so compare them by difference.
 */
enum { COARSE_BITS = 2, COARSE_BUCKETS = 96 };

struct coarse_hist {
	u32 counts[COARSE_BUCKETS];
};

CORE_INLINE void coarse_hist_add(struct coarse_hist *hist, u64 value_ns)
{
	u64 bucket = hist_bucket(value_ns / NS_PER_US, COARSE_BITS);

	__asm__ volatile("" : "+r"(bucket)); /* keeps the bound in the register that is indexed */
	if (bucket >= COARSE_BUCKETS)
		bucket = COARSE_BUCKETS - 1;
	hist->counts[bucket]++;
}
