#include "analysis/breakdown.h"

#include <string.h>

enum {
	UNINDEXED = 8,
	SLOTS = 256,
	KEPT_WHOLE = BREAKDOWN_LIMIT / 2,
	KEPT_NAMES = BREAKDOWN_LIMIT / 8,
};

#define GOLDEN 0x9e3779b97f4a7c15ULL

struct owner owner_of_kind(enum owner_kind kind, u64 id)
{
	return (struct owner){ .kind = kind,
			       .id = id,
			       .tid = TID_NONE,
			       .attrs = { .prio = PRIO_NONE, .policy = POLICY_NONE } };
}

struct owner owner_of_thread(const struct thread *thread)
{
	struct owner owner = { .kind = OWNER_THREAD,
			       .id = (u64)thread->index << 32 | thread->tid,
			       .tid = thread->tid,
			       .pid = thread->pid,
			       .attrs = thread->attrs,
			       .selected = thread->selected };

	memcpy(owner.comm, thread->comm, COMM_SIZE);
	return owner;
}

struct owner owner_of_task(u32 tid, const struct thread *thread)
{
	if (thread)
		return owner_of_thread(thread);
	if (!tid_is_thread(tid))
		return owner_of_kind(tid == TID_IDLE	  ? OWNER_IDLE
				     : tid == TID_FOREIGN ? OWNER_FOREIGN
							  : OWNER_UNKNOWN,
				     0);

	struct owner nameless = owner_of_kind(OWNER_THREAD, NEVER << 32 | tid);

	nameless.tid = tid;
	return nameless;
}

struct owner owner_of_waker(const struct model *model, const struct waker *waker)
{
	switch (waker->kind) {
	case WAKER_THREAD:
		/* The idle task wakes nobody of its own accord. */
		return owner_of_task(waker->tid == TID_IDLE ? TID_NONE : waker->tid,
				     tid_is_thread(waker->tid) ? model_find(model, waker->tid)
							       : NULL);
	case WAKER_TIMER:
		return owner_of_kind(OWNER_TIMER, 0);
	case WAKER_HARDIRQ:
		return owner_of_kind(OWNER_IRQ, waker->irq);
	case WAKER_SOFTIRQ:
		return owner_of_kind(OWNER_SOFTIRQ, waker->irq);
	default:
		return owner_of_kind(OWNER_UNKNOWN, 0);
	}
}

struct thread *owner_thread(const struct model *model, const struct owner *owner)
{
	size_t index = owner->id >> 32;
	struct thread *thread = owner->kind == OWNER_THREAD && index < model->threads.len
					? model->threads.at[index]
					: NULL;

	return thread && thread->tid == owner->tid ? thread : NULL;
}

static u64 hash_name(const char *comm)
{
	u64 words[2];

	memcpy(words, comm, COMM_SIZE);
	words[0] *= GOLDEN;
	return (words[0] ^ words[0] >> 29 ^ words[1]) * GOLDEN;
}

static bool is_same(const struct owner *a, const struct owner *b)
{
	return a->id == b->id && a->kind == b->kind && a->tag == b->tag;
}

/* The slot that holds the owner's position plus one, or the empty one where it belongs. */
static u8 *slot_of(const struct breakdown *breakdown, const struct owner *owner)
{
	size_t at = (owner->id + owner->kind + ((u64)owner->tag << 24)) * GOLDEN >> 56;

	while (breakdown->slots[at] &&
	       !is_same(&breakdown->at[breakdown->slots[at] - 1].owner, owner))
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
		if (is_same(&item->owner, owner))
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

void owner_widen(struct owner *owner, const struct owner *other)
{
	owner->selected &= other->selected;
	if (owner->attrs.cpu_mask != other->attrs.cpu_mask)
		owner->attrs.cpus_allowed = 0;
	if (owner->pid != other->pid)
		owner->pid = 0;
	if (owner->attrs.cgroup != other->attrs.cgroup)
		owner->attrs.cgroup = 0;
	if (owner->attrs.prio != other->attrs.prio || owner->attrs.policy != other->attrs.policy) {
		owner->attrs.prio = PRIO_NONE;
		owner->attrs.policy = POLICY_NONE;
	}
}

static void add_to(struct breakdown_item *item, const struct owner *owner, u64 time_ns, u64 count)
{
	if (item->owner.kind == OWNER_NAME)
		owner_widen(&item->owner, owner);
	else
		item->owner = *owner;
	item->time_ns += time_ns;
	item->count += count;
}

static struct owner namesakes_of(const struct owner *owner)
{
	struct owner name = *owner;

	if (owner->kind == OWNER_THREAD) {
		name.kind = OWNER_NAME;
		name.id = hash_name(owner->comm) + owner->selected;
		name.tid = TID_NONE;
	}
	return name;
}

static void merge_smallest(struct breakdown *breakdown)
{
	size_t count = breakdown->len;

	breakdown_sort(breakdown);
	breakdown->len = KEPT_WHOLE;
	breakdown->floor_ns = breakdown->at[KEPT_WHOLE - 1].time_ns;
	reindex(breakdown);
	for (size_t i = KEPT_WHOLE; i < count; i++) {
		struct breakdown_item small = breakdown->at[i];
		struct owner owner = namesakes_of(&small.owner);
		struct breakdown_item *item = find(breakdown, &owner);

		if (!item && breakdown->len >= KEPT_WHOLE + KEPT_NAMES) {
			owner = owner_of_kind(OWNER_OTHERS, 0);
			owner.tag = small.owner.tag;
			item = find(breakdown, &owner);
		}
		add_to(item ? item : append(breakdown, &owner), &owner, small.time_ns, small.count);
	}
}

void breakdown_add(struct breakdown *breakdown, const struct owner *owner, u64 time_ns, u64 count)
{
	struct breakdown_item *item = find(breakdown, owner);

	breakdown->total_ns += time_ns;
	if (!item && time_ns < breakdown->floor_ns) {
		struct owner name = namesakes_of(owner);

		item = find(breakdown, &name);
	}
	if (!item && breakdown->len >= BREAKDOWN_LIMIT) {
		merge_smallest(breakdown);
		item = find(breakdown, owner);
	}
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

void breakdown_free(struct breakdown *breakdown)
{
	free(breakdown->at);
	free(breakdown->slots);
	*breakdown = (struct breakdown){ 0 };
}

struct breakdown breakdown_untagged(const struct breakdown *breakdown)
{
	struct breakdown copy = { 0 };

	vec_each(item, breakdown) {
		struct owner owner = item->owner;

		owner.tag = 0;
		breakdown_add(&copy, &owner, item->time_ns, item->count);
	}
	breakdown_sort(&copy);
	return copy;
}

static size_t number_length(const char *text)
{
	return strspn(text, "0123456789*");
}

void name_stem(char stem[COMM_SIZE], const char *comm)
{
	memset(stem, 0, COMM_SIZE);
	for (size_t length = 0; *comm && length < COMM_SIZE - 1; length++) {
		size_t digits = number_length(comm);

		stem[length] = digits ? '*' : *comm;
		comm += digits ? digits : 1;
	}
}

bool names_are_alike(const char *a, const char *b)
{
	char first[COMM_SIZE], second[COMM_SIZE];

	name_stem(first, a);
	name_stem(second, b);
	return !strcmp(first, second);
}

void name_widen(char name[COMM_SIZE], const char *other)
{
	char wide[COMM_SIZE] = "", *to = wide;

	for (const char *from = name; *from && *other;) {
		size_t ours = max_u64(number_length(from), 1);
		size_t theirs = max_u64(number_length(other), 1);
		bool same = ours == theirs && !memcmp(from, other, ours);

		to = mempcpy(to, same ? from : "*", same ? ours : 1);
		from += ours;
		other += theirs;
	}
	memcpy(name, wide, COMM_SIZE);
}

/* Threads of another priority, and outsiders, stay apart: that may be the whole explanation. */
static u64 hash_stem(const struct owner *owner)
{
	char stem[COMM_SIZE];

	name_stem(stem, owner->comm);
	return hash_name(stem) + (u64)owner->attrs.prio * 2 + owner->selected;
}

static bool is_named(const struct owner *owner)
{
	return owner->kind == OWNER_THREAD || owner->kind == OWNER_NAME;
}

struct breakdown breakdown_by_stem(const struct breakdown *breakdown)
{
	struct breakdown stems = { .total_ns = breakdown->total_ns };

	vec_each(item, breakdown) {
		struct owner key = item->owner;

		if (is_named(&key)) {
			key.kind = OWNER_NAME;
			key.id = hash_stem(&key);
		}

		struct breakdown_item *stem = find(&stems, &key);
		bool counted = item->owner.kind == OWNER_THREAD && (!stem || stem->count);

		stem = stem ? stem : append(&stems, &key);
		owner_widen(&stem->owner, &key);
		name_widen(stem->owner.comm, key.comm);
		stem->time_ns += item->time_ns;
		stem->count = !is_named(&key) ? item->count : counted ? stem->count + 1 : 0;
	}
	vec_each(stem, &stems)
		if (is_named(&stem->owner) && stem->count == 1)
			stem->owner.kind = OWNER_THREAD;
	breakdown_sort(&stems);
	return stems;
}
