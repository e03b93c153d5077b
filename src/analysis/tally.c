#include "analysis/tally.h"

#include <string.h>

enum {
	UNINDEXED = 8,
	SLOTS = 256,
	KEPT_WHOLE = TALLY_LIMIT / 2,
	KEPT_NAMES = TALLY_LIMIT / 8,
};

#define GOLDEN 0x9e3779b97f4a7c15ULL

struct party party_of_kind(enum party_kind kind, u64 id)
{
	return (struct party){ .kind = kind,
			       .id = id,
			       .tid = TID_NONE,
			       .attrs = { .prio = PRIO_NONE, .policy = POLICY_NONE } };
}

struct party party_of_thread(const struct thread *thread)
{
	struct party party = { .kind = PARTY_THREAD,
			       .id = (u64)thread->index << 32 | thread->tid,
			       .tid = thread->tid,
			       .pid = thread->pid,
			       .attrs = thread->attrs,
			       .selected = thread->selected };

	memcpy(party.comm, thread->comm, COMM_SIZE);
	return party;
}

struct party party_of_task(u32 tid, const struct thread *thread)
{
	if (thread)
		return party_of_thread(thread);
	if (!tid_is_thread(tid))
		return party_of_kind(tid == TID_IDLE	  ? PARTY_IDLE
				     : tid == TID_FOREIGN ? PARTY_FOREIGN
							  : PARTY_UNKNOWN,
				     0);

	struct party nameless = party_of_kind(PARTY_THREAD, NEVER << 32 | tid);

	nameless.tid = tid;
	return nameless;
}

struct party party_of_waker(const struct model *model, const struct waker *waker)
{
	switch (waker->kind) {
	case WAKER_THREAD:
		/* The idle task wakes nobody of its own accord. */
		return party_of_task(waker->tid == TID_IDLE ? TID_NONE : waker->tid,
				     tid_is_thread(waker->tid) ? model_find(model, waker->tid)
							       : NULL);
	case WAKER_TIMER:
		return party_of_kind(PARTY_TIMER, 0);
	case WAKER_HARDIRQ:
		return party_of_kind(PARTY_IRQ, waker->irq);
	case WAKER_SOFTIRQ:
		return party_of_kind(PARTY_SOFTIRQ, waker->irq);
	default:
		return party_of_kind(PARTY_UNKNOWN, 0);
	}
}

struct thread *party_thread(const struct model *model, const struct party *party)
{
	size_t index = party->id >> 32;
	struct thread *thread = party->kind == PARTY_THREAD && index < model->threads.len
					? model->threads.at[index]
					: NULL;

	return thread && thread->tid == party->tid ? thread : NULL;
}

static u64 hash_name(const char *comm)
{
	u64 words[2];

	memcpy(words, comm, COMM_SIZE);
	words[0] *= GOLDEN;
	return (words[0] ^ words[0] >> 29 ^ words[1]) * GOLDEN;
}

static bool is_same(const struct party *a, const struct party *b)
{
	return a->id == b->id && a->kind == b->kind && a->tag == b->tag;
}

/* The slot that holds the party's position plus one, or the empty one where it belongs. */
static u8 *slot_of(const struct tally *tally, const struct party *party)
{
	size_t at = (party->id + party->kind + ((u64)party->tag << 24)) * GOLDEN >> 56;

	while (tally->slots[at] && !is_same(&tally->at[tally->slots[at] - 1].party, party))
		at = (at + 1) % SLOTS;
	return &tally->slots[at];
}

static void reindex(struct tally *tally)
{
	if (!tally->slots && tally->len <= UNINDEXED)
		return;
	if (!tally->slots)
		tally->slots = xcalloc(SLOTS, 1);
	memset(tally->slots, 0, SLOTS);
	for (size_t i = 0; i < tally->len; i++)
		*slot_of(tally, &tally->at[i].party) = (u8)(i + 1);
}

static struct tally_item *find(const struct tally *tally, const struct party *party)
{
	if (tally->slots) {
		u8 position = *slot_of(tally, party);

		return position ? &tally->at[position - 1] : NULL;
	}
	vec_each(item, tally)
		if (is_same(&item->party, party))
			return item;
	return NULL;
}

static struct tally_item *append(struct tally *tally, const struct party *party)
{
	/* Most threads have a few items, and there may be very many threads. */
	if (tally->len == tally->cap) {
		tally->cap = tally->cap ? tally->cap * 2 : 2;
		tally->at = xreallocarray(tally->at, tally->cap, sizeof(*tally->at));
	}
	tally->at[tally->len++] = (struct tally_item){ .party = *party };
	if (tally->slots)
		*slot_of(tally, party) = (u8)tally->len;
	else
		reindex(tally);
	return &tally->at[tally->len - 1];
}

void party_widen(struct party *party, const struct party *other)
{
	party->selected &= other->selected;
	if (party->attrs.cpu_mask != other->attrs.cpu_mask)
		party->attrs.cpus_allowed = 0;
	if (party->pid != other->pid)
		party->pid = 0;
	if (party->attrs.cgroup != other->attrs.cgroup)
		party->attrs.cgroup = 0;
	if (party->attrs.prio != other->attrs.prio || party->attrs.policy != other->attrs.policy) {
		party->attrs.prio = PRIO_NONE;
		party->attrs.policy = POLICY_NONE;
	}
}

static void add_to(struct tally_item *item, const struct party *party, u64 time_ns, u64 count)
{
	if (item->party.kind == PARTY_NAME)
		party_widen(&item->party, party);
	else
		item->party = *party;
	item->time_ns += time_ns;
	item->count += count;
}

static struct party namesakes_of(const struct party *party)
{
	struct party name = *party;

	if (party->kind == PARTY_THREAD) {
		name.kind = PARTY_NAME;
		name.id = hash_name(party->comm) + party->selected;
		name.tid = TID_NONE;
	}
	return name;
}

static void merge_smallest(struct tally *tally)
{
	size_t count = tally->len;

	tally_sort(tally);
	tally->len = KEPT_WHOLE;
	tally->floor_ns = tally->at[KEPT_WHOLE - 1].time_ns;
	reindex(tally);
	for (size_t i = KEPT_WHOLE; i < count; i++) {
		struct tally_item small = tally->at[i];
		struct party party = namesakes_of(&small.party);
		struct tally_item *item = find(tally, &party);

		if (!item && tally->len >= KEPT_WHOLE + KEPT_NAMES) {
			party = party_of_kind(PARTY_OTHERS, 0);
			party.tag = small.party.tag;
			item = find(tally, &party);
		}
		add_to(item ? item : append(tally, &party), &party, small.time_ns, small.count);
	}
}

void tally_add(struct tally *tally, const struct party *party, u64 time_ns, u64 count)
{
	struct tally_item *item = find(tally, party);

	tally->total_ns += time_ns;
	if (!item && time_ns < tally->floor_ns) {
		struct party name = namesakes_of(party);

		item = find(tally, &name);
	}
	if (!item && tally->len >= TALLY_LIMIT) {
		merge_smallest(tally);
		item = find(tally, party);
	}
	add_to(item ? item : append(tally, party), party, time_ns, count);
}

void tally_merge(struct tally *tally, const struct tally *from)
{
	vec_each(item, from)
		tally_add(tally, &item->party, item->time_ns, item->count);
}

static int by_falling_time(const void *left, const void *right)
{
	const struct tally_item *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(b->time_ns, a->time_ns);
	if (a->party.kind != b->party.kind)
		return COMPARE(a->party.kind, b->party.kind);
	if (a->party.id != b->party.id)
		return COMPARE(a->party.id, b->party.id);
	return COMPARE(a->party.tag, b->party.tag);
}

void tally_sort(struct tally *tally)
{
	vec_sort(tally, by_falling_time);
	reindex(tally);
}

void tally_free(struct tally *tally)
{
	free(tally->at);
	free(tally->slots);
	*tally = (struct tally){ 0 };
}

struct tally tally_untagged(const struct tally *tally)
{
	struct tally copy = { 0 };

	vec_each(item, tally) {
		struct party party = item->party;

		party.tag = 0;
		tally_add(&copy, &party, item->time_ns, item->count);
	}
	tally_sort(&copy);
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
static u64 hash_stem(const struct party *party)
{
	char stem[COMM_SIZE];

	name_stem(stem, party->comm);
	return hash_name(stem) + (u64)party->attrs.prio * 2 + party->selected;
}

static bool is_named(const struct party *party)
{
	return party->kind == PARTY_THREAD || party->kind == PARTY_NAME;
}

struct tally tally_by_stem(const struct tally *tally)
{
	struct tally stems = { .total_ns = tally->total_ns };

	vec_each(item, tally) {
		struct party key = item->party;

		if (is_named(&key)) {
			key.kind = PARTY_NAME;
			key.id = hash_stem(&key);
		}

		struct tally_item *stem = find(&stems, &key);
		bool counted = item->party.kind == PARTY_THREAD && (!stem || stem->count);

		stem = stem ? stem : append(&stems, &key);
		party_widen(&stem->party, &key);
		name_widen(stem->party.comm, key.comm);
		stem->time_ns += item->time_ns;
		stem->count = !is_named(&key) ? item->count : counted ? stem->count + 1 : 0;
	}
	vec_each(stem, &stems)
		if (is_named(&stem->party) && stem->count == 1)
			stem->party.kind = PARTY_THREAD;
	tally_sort(&stems);
	return stems;
}
