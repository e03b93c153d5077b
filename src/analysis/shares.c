#include "analysis/shares.h"

enum { MAX_OWNER_ID = (1 << 24) - 1, MAX_SHARE_BITS = 7 };

struct share {
	u64 id : 24;
	u64 count : 40;
	u64 time_ns;
};

struct owner_ids *owner_ids_new(const struct model *model)
{
	static const u8 fixed[] = { [OWNER_ID_NONE] = OWNER_UNKNOWN,
				    [OWNER_ID_UNKNOWN] = OWNER_UNKNOWN,
				    [OWNER_ID_IDLE] = OWNER_IDLE,
				    [OWNER_ID_OTHERS] = OWNER_OTHERS };
	struct owner_ids *ids = NEW(struct owner_ids);

	ids->model = model;
	for (size_t id = 0; id < ARRAY_SIZE(fixed); id++)
		vec_push(&ids->owners, (struct numbered_owner){ owner_of_kind(fixed[id], 0) });
	return ids;
}

void owner_ids_free(struct owner_ids *ids)
{
	vec_free(&ids->owners);
	vec_free(&ids->threads);
	map_free(&ids->by_key);
	free(ids);
}

static u32 number(struct owner_ids *ids, const struct owner *owner)
{
	if (ids->owners.len > MAX_OWNER_ID)
		return OWNER_ID_OTHERS;
	vec_push(&ids->owners, (struct numbered_owner){ *owner });
	return (u32)ids->owners.len - 1;
}

u32 owner_id(struct owner_ids *ids, const struct owner *owner)
{
	const u64 key[] = { owner->id, (u64)owner->kind << 8 | owner->tag };

	for (u32 id = OWNER_ID_UNKNOWN; id <= OWNER_ID_OTHERS; id++)
		if (owner->kind == owner_by_id(ids, id)->kind)
			return id;

	u32 *id = map_slot_key(&ids->by_key, key, sizeof(key), sizeof(*id));

	if (!*id)
		*id = number(ids, owner);
	else if (owner->kind >= OWNER_NAME && owner->kind <= OWNER_CGROUP)
		owner_widen(&ids->owners.at[*id].owner, owner);
	else if (*id != OWNER_ID_OTHERS)
		ids->owners.at[*id] = (struct numbered_owner){ *owner };
	return *id;
}

/* Most threads keep one priority, and are numbered without the map. */
static u32 renumber(struct owner_ids *ids, const struct thread *thread, u32 old_id)
{
	struct owner owner = owner_of_thread(thread), old = *owner_by_id(ids, old_id);
	const u64 key[] = { old.id, (u64)old.kind << 8 | old.tag };

	owner.tag = owner.attrs.prio == PRIO_NONE ? 0 : (u8)(owner.attrs.prio + 2);
	if (old.kind != OWNER_THREAD || old.id != owner.id)
		return number(ids, &owner);
	if (old.tag == owner.tag || !old.tag) {
		ids->owners.at[old_id] = (struct numbered_owner){ owner };
		return old_id;
	}
	*(u32 *)map_slot_key(&ids->by_key, key, sizeof(key), sizeof(u32)) = old_id;
	return owner_id(ids, &owner);
}

u32 owner_id_of_task(struct owner_ids *ids, u32 tid, const struct thread *thread)
{
	if (!thread && (tid == TID_IDLE || tid == TID_NONE))
		return tid == TID_IDLE ? OWNER_ID_IDLE : OWNER_ID_UNKNOWN;
	if (!thread) {
		struct owner owner = owner_of_task(tid, NULL);

		return owner_id(ids, &owner);
	}

	struct thread_number *known = vec_slot(&ids->threads, thread->index);

	if (known->version != thread->version)
		*known =
			(struct thread_number){ renumber(ids, thread, known->id), thread->version };
	return known->id;
}

u32 owner_id_of_waker(struct owner_ids *ids, const struct waker *waker)
{
	if (waker->kind == WAKER_THREAD && tid_is_thread(waker->tid))
		return owner_id_of_task(ids, waker->tid, model_find(ids->model, waker->tid));

	struct owner owner = owner_of_waker(ids->model, waker);

	return owner_id(ids, &owner);
}

u32 owner_id_of_group(struct owner_ids *ids, u32 id, enum owner_kind kind)
{
	if (!ids->owners.at[id].groups[kind - OWNER_NAME]) {
		struct owner group = owner_group(ids->model, owner_by_id(ids, id), kind);
		u32 group_id = owner_id(ids, &group);

		ids->owners.at[id].groups[kind - OWNER_NAME] = group_id;
	}
	return ids->owners.at[id].groups[kind - OWNER_NAME];
}

/* The slot that holds the owner, or the empty one where it belongs. */
static struct share *slot_for(const struct shares *shares, u32 id)
{
	size_t mask = (1U << shares->bits) - 1, at = id * GOLDEN_RATIO >> 57 & mask;

	while (shares->slots[at].id && shares->slots[at].id != id)
		at = (at + 1) & mask;
	return &shares->slots[at];
}

static void add_at(struct shares *shares, struct share *slot, struct share more)
{
	shares->used += !slot->id;
	*slot = (struct share){ more.id, slot->count + more.count, slot->time_ns + more.time_ns };
}

/* Half of the slots are for single threads. Groups take a few more, and the rest stay free. */
static void add_to_group(struct shares *shares, struct owner_ids *ids, struct share more)
{
	if (owner_by_id(ids, more.id)->kind == OWNER_THREAD)
		more.id = owner_id_of_group(ids, more.id, OWNER_NAME);

	struct share *slot = slot_for(shares, more.id);

	if (!slot->id && shares->used >= (3U << shares->bits) / 4) {
		more.id = OWNER_ID_OTHERS;
		slot = slot_for(shares, more.id);
	}
	add_at(shares, slot, more);
}

static int larger_first(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE((u32)b->id, (u32)a->id);
}

/* Moves the items to a table of `bits`, in which only the `whole` largest keep a slot to
 * themselves. */
static void rebuild(struct shares *shares, struct owner_ids *ids, u8 bits, size_t whole)
{
	struct share *old = shares->slots;
	size_t count = old ? 1U << shares->bits : 0;

	if (old && whole < shares->used)
		qsort(old, count, sizeof(*old), larger_first);
	shares->slots = xcalloc(1U << bits, sizeof(*old));
	shares->bits = bits;
	shares->used = 0;
	for (size_t i = 0; i < count; i++) {
		if (old[i].id && shares->used < whole)
			add_at(shares, slot_for(shares, old[i].id), old[i]);
		else if (old[i].id)
			add_to_group(shares, ids, old[i]);
	}
	free(old);
}

/*
 * A full table takes newcomers again once the total has grown fourfold, or for one that is large by
 * itself, so a thread that comes to matter late is still named.
 */
static bool make_room(struct shares *shares, struct owner_ids *ids, u64 time_ns)
{
	size_t threads = ids->model->threads.len;
	u8 most_bits = threads <= 128 ? MAX_SHARE_BITS : threads <= 1024 ? 6 : 4;

	if (shares->slots && shares->used < (1U << shares->bits) / 2)
		return true;
	if (!shares->slots || shares->bits < most_bits) {
		rebuild(shares, ids, (u8)min_u64(shares->bits ? shares->bits + 2 : 2, most_bits),
			NEVER);
		shares->sorted_at_ns = 0;
		return true;
	}
	if (!shares->sorted_at_ns)
		shares->sorted_at_ns = shares->total_ns;
	if (shares->total_ns / 4 < shares->sorted_at_ns && time_ns < shares->total_ns / 4)
		return false;
	rebuild(shares, ids, shares->bits, (1U << shares->bits) / 4);
	shares->sorted_at_ns = shares->total_ns + 1;
	return shares->used < (3U << shares->bits) / 4;
}

void shares_add(struct shares *shares, struct owner_ids *ids, u32 id, u64 time_ns, u64 count)
{
	struct share *slot = shares->slots ? slot_for(shares, id) : NULL;
	struct share more = { id, count, time_ns };

	shares->total_ns += time_ns;
	if (slot && slot->id)
		add_at(shares, slot, more);
	else if (make_room(shares, ids, time_ns))
		add_at(shares, slot_for(shares, id), more);
	else
		add_to_group(shares, ids, more);
}

void shares_read(const struct shares *shares, const struct owner_ids *ids, int tag,
		 struct breakdown *into)
{
	for (size_t i = 0; shares->slots && i < 1U << shares->bits; i++) {
		const struct share *share = &shares->slots[i];

		if (!share->id)
			continue;

		struct owner owner = *owner_by_id(ids, share->id);

		owner.tag = tag == KEEP_TAGS ? owner.tag : (u8)tag;
		breakdown_add(into, &owner, share->time_ns, share->count);
	}
}

void shares_free(struct shares *shares)
{
	free(shares->slots);
	*shares = (struct shares){ 0 };
}
