#include "analysis/breakdown.h"

#include <string.h>

enum {
	UNINDEXED = 8,
	SLOTS = 128,
};

/* The slot that holds the owner's position plus one, or the empty one where it belongs. */
static u8 *slot_of(const struct breakdown *breakdown, const struct owner *owner)
{
	size_t at = owner_hash(owner) >> 57;

	while (breakdown->slots[at] &&
	       !owner_is_same(&breakdown->at[breakdown->slots[at] - 1].owner, owner))
		at = (at + 1) % SLOTS;
	return &breakdown->slots[at];
}

static void reindex(struct breakdown *breakdown)
{
	if (!breakdown->slots && breakdown->len <= UNINDEXED)
		return;
	if (!breakdown->slots)
		breakdown->slots = xcalloc(SLOTS, 1);
	memset(breakdown->slots, 0, SLOTS);
	for (size_t i = 0; i < breakdown->len; i++)
		*slot_of(breakdown, &breakdown->at[i].owner) = (u8)(i + 1);
}

static struct breakdown_item *find(const struct breakdown *breakdown, const struct owner *owner)
{
	if (breakdown->slots) {
		u8 position = *slot_of(breakdown, owner);

		return position ? &breakdown->at[position - 1] : NULL;
	}
	vec_each(item, breakdown)
		if (owner_is_same(&item->owner, owner))
			return item;
	return NULL;
}

static struct breakdown_item *append(struct breakdown *breakdown, const struct owner *owner)
{
	/* Most threads have a few items, and there may be very many threads. */
	if (breakdown->len == breakdown->cap) {
		breakdown->cap = breakdown->cap ? breakdown->cap * 2 : 2;
		breakdown->at =
			xreallocarray(breakdown->at, breakdown->cap, sizeof(*breakdown->at));
	}
	breakdown->at[breakdown->len++] = (struct breakdown_item){ .owner = *owner };
	if (breakdown->slots)
		*slot_of(breakdown, owner) = (u8)breakdown->len;
	else
		reindex(breakdown);
	return &breakdown->at[breakdown->len - 1];
}

static void add_to(struct breakdown_item *item, const struct owner *owner, u64 time_ns, u64 count)
{
	if (item->owner.kind >= OWNER_NAME && item->owner.kind <= OWNER_CGROUP)
		owner_widen(&item->owner, owner);
	else
		item->owner = *owner;
	item->time_ns += time_ns;
	item->count += count;
}

/* Where an owner that gets no item of its own goes. New names are taken until there are `room`
 * items. */
static void add_to_group(struct breakdown *breakdown, const struct breakdown_item *small,
			 size_t room)
{
	struct owner group = owner_is_named(&small->owner)
				     ? owner_group(NULL, &small->owner, OWNER_NAME)
				     : small->owner;
	struct breakdown_item *item = find(breakdown, &group);

	if (!item && breakdown->len >= room) {
		group = owner_of_kind(OWNER_OTHERS, 0);
		group.tag = breakdown->len < BREAKDOWN_LIMIT * 7 / 8 ? small->owner.tag : 0;
		item = find(breakdown, &group);
		breakdown->nameless_ns += small->time_ns;
	}
	add_to(item ? item : append(breakdown, &group), &group, small->time_ns, small->count);
}

void breakdown_shorten(struct breakdown *breakdown, size_t whole)
{
	size_t count = breakdown->len;

	breakdown_sort(breakdown);
	if (count <= whole + 1)
		return;
	breakdown->len = whole;
	breakdown->floor_ns = breakdown->at[whole - 1].time_ns;
	reindex(breakdown);
	for (size_t i = whole; i < count; i++) {
		struct breakdown_item small = breakdown->at[i];

		add_to_group(breakdown, &small, whole + whole / 4);
	}
	breakdown->nameless_ns = 0;
	breakdown_sort(breakdown);
}

void breakdown_add(struct breakdown *breakdown, const struct owner *owner, u64 time_ns, u64 count)
{
	struct breakdown_item *item = find(breakdown, owner);

	breakdown->total_ns += time_ns;
	if (!item && breakdown->len >= BREAKDOWN_LIMIT - 1) {
		breakdown_shorten(breakdown, BREAKDOWN_LIMIT / 2);
		item = find(breakdown, owner);
	}
	/* Small newcomers get no item, until they have come to matter together. */
	if (!item && time_ns <= breakdown->floor_ns && owner_is_named(owner) &&
	    breakdown->nameless_ns < breakdown->total_ns / 4)
		add_to_group(breakdown, &(struct breakdown_item){ *owner, time_ns, count },
			     BREAKDOWN_LIMIT * 3 / 4);
	else
		add_to(item ? item : append(breakdown, owner), owner, time_ns, count);
}

void breakdown_merge(struct breakdown *breakdown, const struct breakdown *from)
{
	vec_each(item, from)
		breakdown_add(breakdown, &item->owner, item->time_ns, item->count);
}

static int by_falling_time(const void *left, const void *right)
{
	const struct breakdown_item *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(b->time_ns, a->time_ns);
	if (a->owner.kind != b->owner.kind)
		return COMPARE(a->owner.kind, b->owner.kind);
	if (a->owner.id != b->owner.id)
		return COMPARE(a->owner.id, b->owner.id);
	return COMPARE(a->owner.tag, b->owner.tag);
}

void breakdown_sort(struct breakdown *breakdown)
{
	vec_sort(breakdown, by_falling_time);
	reindex(breakdown);
}

void breakdown_clear(struct breakdown *breakdown)
{
	*breakdown = (struct breakdown){ breakdown->at, .cap = breakdown->cap,
					 .slots = breakdown->slots };
	reindex(breakdown);
}

void breakdown_free(struct breakdown *breakdown)
{
	free(breakdown->at);
	free(breakdown->slots);
	*breakdown = (struct breakdown){ 0 };
}

void breakdown_merge_untagged(struct breakdown *breakdown, const struct breakdown *from)
{
	vec_each(item, from) {
		struct owner owner = item->owner;

		owner.tag = 0;
		breakdown_add(breakdown, &owner, item->time_ns, item->count);
	}
}

struct breakdown breakdown_untagged(const struct breakdown *breakdown)
{
	struct breakdown copy = { 0 };

	breakdown_merge_untagged(&copy, breakdown);
	breakdown_sort(&copy);
	return copy;
}

struct breakdown breakdown_by_stem(const struct breakdown *breakdown)
{
	struct breakdown stems = { .total_ns = breakdown->total_ns };

	vec_each(item, breakdown) {
		struct owner key = owner_is_named(&item->owner)
					   ? owner_group(NULL, &item->owner, OWNER_NAME)
					   : item->owner;
		struct breakdown_item *stem = find(&stems, &key);
		bool counted = item->owner.kind == OWNER_THREAD && (!stem || stem->count);

		key.tid = item->owner.tid;
		stem = stem ? stem : append(&stems, &key);
		owner_widen(&stem->owner, &key);
		stem->time_ns += item->time_ns;
		stem->count = !owner_is_named(&key) ? item->count : counted ? stem->count + 1 : 0;
	}
	vec_each(stem, &stems)
		if (owner_is_named(&stem->owner) && stem->count == 1)
			stem->owner.kind = OWNER_THREAD;
	breakdown_sort(&stems);
	return stems;
}
