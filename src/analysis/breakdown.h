/* Time added up by who or what accounts for it, in bounded memory and without losing any. */
#pragma once

#include "analysis/owner.h"

struct breakdown_item {
	struct owner owner; /* as it was when last added */
	u64 time_ns;
	u64 count;
};

/* Past this many items, the smallest threads are merged by name, then into OWNER_OTHERS. */
enum { BREAKDOWN_LIMIT = 64 };

/* A zeroed one is empty. Read it with vec_each. */
struct breakdown {
	struct breakdown_item *at;
	size_t len;
	size_t cap;
	u64 total_ns;
	u64 floor_ns;	 /* the least that kept its own item at the last merge */
	u64 nameless_ns; /* added to OWNER_OTHERS since then */
	u8 *slots;	 /* a hash index, once there are many items */
};

void breakdown_add(struct breakdown *breakdown, const struct owner *owner, u64 time_ns, u64 count);
void breakdown_merge(struct breakdown *breakdown, const struct breakdown *from);
void breakdown_merge_untagged(struct breakdown *breakdown, const struct breakdown *from);
/* Largest first. */
void breakdown_sort(struct breakdown *breakdown);
/* Sorts it, and merges all but the `whole` largest items as if it were full. */
void breakdown_shorten(struct breakdown *breakdown, size_t whole);
/* Empties it, and keeps its memory. */
void breakdown_clear(struct breakdown *breakdown);
void breakdown_free(struct breakdown *breakdown);
#define AUTO_BREAKDOWN CLEANUP(breakdown_free)

/* Sorted copies: without tags; and with threads of like names (name_stem) as one OWNER_NAME. */
struct breakdown breakdown_untagged(const struct breakdown *breakdown);
/* Here `count` becomes the number of threads, or 0 where that is not known. */
struct breakdown breakdown_by_stem(const struct breakdown *breakdown);
