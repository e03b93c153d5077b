#include "analysis/cpu_log.h"

#include <string.h>

enum { MAX_CLASSES = 64, LEAST_SHARE = 16, CHECKPOINT_TURNS = 16, NO_CLASS = 0xff };

bool cpu_log_add(struct cpu_log *log, struct window part, const struct owner *owner, bool idle)
{
	if (!log->edges_ns.len)
		vec_push(&log->edges_ns, part.from_ns);

	u64 start_ns = cpu_log_until_ns(log);

	if (part.to_ns <= start_ns)
		return false;
	vec_push(&log->turns, (struct turn){ *owner, log->idle_ns });
	vec_push(&log->edges_ns, part.to_ns);
	log->idle_ns += idle ? part.to_ns - start_ns : 0;
	return true;
}

/* The turn that holds `time_ns`. Most waits are short, so the search starts from the end. */
static size_t turn_at(const struct cpu_log *log, u64 time_ns)
{
	const u64 *edges_ns = log->edges_ns.at;
	size_t high = log->turns.len, step = 1;

	while (step < high && edges_ns[high - step] > time_ns) {
		high -= step;
		step *= 2;
	}
	for (size_t low = step < high ? high - step : 0;;) {
		size_t middle = low + (high - low) / 2;

		if (middle == low)
			return low;
		if (edges_ns[middle] > time_ns)
			high = middle;
		else
			low = middle;
	}
}

void cpu_log_drop_until(struct cpu_log *log, u64 time_ns)
{
	size_t dropped = log->turns.len ? turn_at(log, time_ns) : 0;

	if (!dropped)
		return;
	log->turns.len -= dropped;
	log->edges_ns.len -= dropped;
	memmove(log->turns.at, log->turns.at + dropped, log->turns.len * sizeof(struct turn));
	memmove(log->edges_ns.at, log->edges_ns.at + dropped, log->edges_ns.len * sizeof(u64));
	/* CPUs that are busy in turn would otherwise each keep room for all of the turns. */
	if (log->turns.cap > 1024 && log->turns.len < log->turns.cap / 8) {
		log->turns.cap /= 4;
		log->turns.at = xreallocarray(log->turns.at, log->turns.cap, sizeof(struct turn));
	}
}

void cpu_log_free(struct cpu_log *log)
{
	vec_free(&log->turns);
	vec_free(&log->edges_ns);
	vec_free(&log->queries);
}

struct window cpu_log_clip(const struct cpu_log *log, struct window range)
{
	struct window known = { log->edges_ns.len ? log->edges_ns.at[0] : 0,
				cpu_log_until_ns(log) };

	return (struct window){ window_clamp(&range, known.from_ns),
				window_clamp(&range, known.to_ns) };
}

static u64 idle_until(const struct cpu_log *log, u64 time_ns)
{
	size_t at = turn_at(log, time_ns);
	u64 after_ns = at + 1 < log->turns.len ? log->turns.at[at + 1].idle_ns : log->idle_ns;

	return min_u64(log->turns.at[at].idle_ns + (time_ns - log->edges_ns.at[at]), after_ns);
}

u64 cpu_log_idle_ns(const struct cpu_log *log, struct window range)
{
	range = cpu_log_clip(log, range);
	return range.from_ns < range.to_ns
		       ? idle_until(log, range.to_ns) - idle_until(log, range.from_ns)
		       : 0;
}

struct log_query cpu_log_find(const struct cpu_log *log, struct window range)
{
	return (struct log_query){ range, (u32)turn_at(log, range.from_ns),
				   (u32)turn_at(log, range.to_ns - 1) };
}

void log_account_add(const struct log_account *account, const struct owner *owner, u64 time_ns,
		     u64 count)
{
	struct owner unknown;

	if (owner->kind == OWNER_THREAD && owner->tid == account->waiter_tid) {
		unknown = owner_of_kind(OWNER_UNKNOWN, 0);
		owner = &unknown;
	}
	if (time_ns && account->into)
		breakdown_add(account->into, owner, time_ns, count);
}

void cpu_log_read(const struct cpu_log *log, const struct log_query *query,
		  const struct log_account *account)
{
	const u64 *edges_ns = log->edges_ns.at;

	for (size_t i = query->first; i <= query->last; i++)
		log_account_add(account, &log->turns.at[i].owner,
				min_u64(edges_ns[i + 1], query->range.to_ns) -
					max_u64(edges_ns[i], query->range.from_ns),
				1);
}

/* Adds up time by owner, for any number of owners. */
struct owner_table {
	VEC(struct breakdown_item) items;
	u32 *slots;
	u32 bits;
};

static struct owner_table table_new(size_t most)
{
	u32 bits = hist_log2(most | 1) + 2;

	return (struct owner_table){ .slots = xcalloc(1ULL << bits, sizeof(u32)), .bits = bits };
}

static void table_free(struct owner_table *table)
{
	vec_free(&table->items);
	free(table->slots);
}

/* Returns the position of the owner's item. */
static u32 table_add(struct owner_table *table, const struct owner *owner, u64 time_ns)
{
	size_t at = owner_hash(owner) >> (64 - table->bits);

	while (table->slots[at] &&
	       !owner_is_same(&table->items.at[table->slots[at] - 1].owner, owner))
		at = (at + 1) & ((1ULL << table->bits) - 1);
	if (!table->slots[at]) {
		vec_push(&table->items, (struct breakdown_item){ .owner = *owner });
		table->slots[at] = (u32)table->items.len;
	}
	table->items.at[table->slots[at] - 1].time_ns += time_ns;
	return table->slots[at] - 1;
}

/* The turns that the queries cover, each in one of a few classes: an owner, or a group of them. */
struct classes {
	const struct cpu_log *log;
	size_t first;
	size_t turns;
	struct owner owners[MAX_CLASSES];
	size_t count;
	u8 *of_turn;
	u64 *checkpoints_ns; /* each class's time so far, every CHECKPOINT_TURNS turns */
};

/* Gives a class to each group of that kind whose owners that have none yet come to `least_ns`. */
static void classify_by(struct classes *classes, const struct model *model,
			const struct owner_table *owners, u8 *class_of, enum owner_kind kind,
			u64 least_ns)
{
	CLEANUP(table_free) struct owner_table groups = table_new(owners->items.len);
	AUTO_FREE u32 *group_of = xcalloc(owners->items.len, sizeof(u32));

	for (size_t i = 0; i < owners->items.len; i++) {
		const struct breakdown_item *item = &owners->items.at[i];

		if (class_of[i] != NO_CLASS)
			continue;

		struct owner group = owner_group(model, &item->owner, kind);

		group_of[i] = table_add(&groups, &group, item->time_ns);
		owner_widen(&groups.items.at[group_of[i]].owner, &group);
	}
	vec_each(group, &groups.items) {
		bool large = group->owner.kind == kind && group->time_ns >= least_ns;

		group->count = large ? classes->count : NO_CLASS;
		if (large)
			classes->owners[classes->count++] = group->owner;
	}
	for (size_t i = 0; i < owners->items.len; i++)
		if (class_of[i] == NO_CLASS)
			class_of[i] = (u8)groups.items.at[group_of[i]].count;
}

static void classify(struct classes *classes, const struct model *model, size_t accounts)
{
	static const u8 groupings[] = { OWNER_PROCESS, OWNER_NAME, OWNER_CGROUP };
	const u64 *edges_ns = classes->log->edges_ns.at + classes->first;
	CLEANUP(table_free) struct owner_table owners = table_new(classes->turns);
	AUTO_FREE u32 *owner_of = xcalloc(classes->turns, sizeof(u32));
	u64 least_ns = (edges_ns[classes->turns] - edges_ns[0]) / LEAST_SHARE + 1;

	for (size_t i = 0; i < classes->turns; i++)
		owner_of[i] = table_add(&owners, &classes->log->turns.at[classes->first + i].owner,
					edges_ns[i + 1] - edges_ns[i]);

	size_t count = owners.items.len;
	bool all_named = count <= LEAST_SHARE ||
			 (count < MAX_CLASSES && count * accounts <= 4 * classes->turns + 1024);
	AUTO_FREE u8 *class_of = xcalloc(count, 1);

	for (size_t i = 0; i < count; i++) {
		const struct breakdown_item *item = &owners.items.at[i];
		/* An idle CPU or an interrupt is never lumped with threads while there is room. */
		bool named = all_named || item->time_ns >= least_ns ||
			     (!owner_is_threads(&item->owner) && classes->count < MAX_CLASSES / 2);

		class_of[i] = named ? (u8)classes->count : NO_CLASS;
		if (named)
			classes->owners[classes->count++] = item->owner;
	}
	for (size_t i = 0; i < ARRAY_SIZE(groupings) && memchr(class_of, NO_CLASS, count); i++)
		classify_by(classes, model, &owners, class_of, groupings[i], least_ns);
	classes->owners[classes->count++] = owner_of_kind(OWNER_OTHERS, 0);
	for (size_t i = 0; i < classes->turns; i++)
		classes->of_turn[i] = (u8)min_u64(class_of[owner_of[i]], classes->count - 1);
}

static void make_checkpoints(struct classes *classes)
{
	const u64 *edges_ns = classes->log->edges_ns.at + classes->first;
	size_t width = classes->count;
	u64 so_far_ns[MAX_CLASSES] = { 0 };

	classes->checkpoints_ns =
		xcalloc(classes->turns / CHECKPOINT_TURNS + 1, width * sizeof(u64));
	for (size_t i = 0; i < classes->turns; i++) {
		if (i % CHECKPOINT_TURNS == 0)
			memcpy(classes->checkpoints_ns + i / CHECKPOINT_TURNS * width, so_far_ns,
			       width * sizeof(u64));
		so_far_ns[classes->of_turn[i]] += edges_ns[i + 1] - edges_ns[i];
	}
}

/* Adds `sign` times each class's time up to `time_ns`, which is in turn `at`. */
static inline void add_until(const struct classes *classes, size_t at, u64 time_ns, u64 sign,
			     u64 *restrict row_ns)
{
	const u64 *edges_ns = classes->log->edges_ns.at + classes->first;
	size_t turn = at - classes->first, width = classes->count;
	const u64 *checkpoint_ns = classes->checkpoints_ns + turn / CHECKPOINT_TURNS * width;

	for (size_t class = 0; class < width; class ++)
		row_ns[class] += sign * checkpoint_ns[class];
	for (size_t i = turn - turn % CHECKPOINT_TURNS; i < turn; i++)
		row_ns[classes->of_turn[i]] += sign * (edges_ns[i + 1] - edges_ns[i]);
	row_ns[classes->of_turn[turn]] += sign * (time_ns - edges_ns[turn]);
}

static void answer_by_class(struct classes *classes, const struct model *model,
			    struct log_account *accounts)
{
	const struct cpu_log *log = classes->log;
	AUTO_VEC u32_vec used = { 0 };

	vec_each(query, &log->queries)
		if (!accounts[query->account].row) {
			vec_push(&used, query->account);
			accounts[query->account].row = (u32)used.len;
		}
	classes->of_turn = xcalloc(classes->turns, 1);
	classify(classes, model, used.len);
	make_checkpoints(classes);

	size_t width = classes->count + 1; /* the last column counts the queries */
	AUTO_FREE u64 *rows_ns = xcalloc(used.len, width * sizeof(u64));

	vec_each(query, &log->queries) {
		u64 *row_ns = rows_ns + (accounts[query->account].row - 1) * width;

		add_until(classes, query->last, query->range.to_ns, 1, row_ns);
		add_until(classes, query->first, query->range.from_ns, -1ULL, row_ns);
		row_ns[width - 1]++;
	}
	for (size_t i = 0; i < used.len; i++) {
		const u64 *row_ns = rows_ns + i * width;

		accounts[used.at[i]].row = 0;
		for (size_t class = 0; class < classes->count; class ++)
			log_account_add(&accounts[used.at[i]], &classes->owners[class],
					row_ns[class], row_ns[width - 1]);
	}
	free(classes->of_turn);
	free(classes->checkpoints_ns);
}

void cpu_log_answer(struct cpu_log *log, const struct model *model, struct log_account *accounts)
{
	size_t first = log->turns.len, last = 0, steps = 0, kept = 0;

	vec_each(query, &log->queries) {
		if (!accounts[query->account].into)
			continue;
		log->queries.at[kept++] = *query;
		first = min_u64(first, query->first);
		last = max_u64(last, query->last);
		steps += query->last - query->first;
	}
	log->queries.len = kept;
	if (kept && steps > 4 * (last - first))
		answer_by_class(&(struct classes){ log, first, last - first + 1 }, model, accounts);
	else
		vec_each(query, &log->queries)
			cpu_log_read(log, query, &accounts[query->account]);
	log->queries.len = 0;
}
