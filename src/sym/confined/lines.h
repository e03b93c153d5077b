/* Source lines and inlined functions, from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/text.h"

/* Which compilation unit has which code. A zeroed one has not been filled yet. */
struct line_index {
	bool filled;
	VEC(struct unit_range {
		u64 start;
		u64 end;
		Dwarf_Die unit;
	})
	ranges;
};

/*
 * Appends the frames at `address`, each ended by a NUL: "inner (a.h:3, inlined)", and then
 * "function (b.c:7)". `function` may be NULL. Appends nothing if the address has no line.
 */
void lines_describe(struct line_index *index, Dwarf *dwarf, u64 address, const char *function,
		    strbuf *frames);
