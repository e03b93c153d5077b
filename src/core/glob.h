/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Matches a thread name against a glob compiled to a bit-parallel automaton (base/pattern.h). */
#pragma once

#include "core/event.h"

enum { MAX_GLOBS = 16 };

/* Bit n stands for "the first n one-character tokens have matched". */
struct glob {
	u16 advance[256]; /* by byte: the tokens that it satisfies */
	u16 stay;	  /* the positions at which a star stands */
	u16 accept;
	const char *pattern; /* as typed; borrowed */
};

typedef VEC(struct glob) glob_vec;

CORE_INLINE bool glob_match(const struct glob *glob, const char *comm)
{
	u32 active = 1;

	for (int i = 0; i < COMM_SIZE - 1 && comm[i]; i++)
		active = (active & glob->advance[(u8)comm[i]]) << 1 | (active & glob->stay);
	return active & glob->accept;
}

CORE_INLINE bool globs_match(const struct glob *globs, size_t count, const char *comm)
{
	for (size_t i = 0; i < count; i++)
		if (glob_match(&globs[i], comm))
			return true;
	return false;
}
