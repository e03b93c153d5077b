/* Gathers the lists of one subject from those of its threads. */
#include "views/explain/explanation.h"

/* With many subjects their lists are shortened, so that all together have about this many items. */
enum { ITEMS_FOR_ALL = 8192, LEAST_ITEMS = 6, STEPS_FOR_A_SUBJECT = 10000, FOLLOWED_MEMBERS = 16 };

static void add_blame(struct subject_lists *lists, const struct breakdown *behind, u64 runnable_ns)
{
	struct owner unknown = owner_of_kind(OWNER_UNKNOWN, 0);

	breakdown_merge(&lists->behind, behind);
	/* Some sources know of more waiting, from the kernel's counter, than their events show. */
	if (runnable_ns > behind->total_ns)
		breakdown_add(&lists->behind, &unknown, runnable_ns - behind->total_ns, 0);
}

static void add_reasons(struct subject_lists *lists, const struct evidence *evidence,
			const struct summary_row *row)
{
	u64 left_ns = totals_blocked_ns(&row->totals);
	AUTO_VEC blocked_on_vec seen = { 0 };

	blocks_add_reasons(evidence->blocks, row->thread, &seen);
	lists->estimated |= !!row->estimates;
	for (size_t i = 0; i < (row->estimates ? REASON_COUNT : seen.len); i++) {
		struct blocked_on entry =
			row->estimates ? (struct blocked_on){ (u8)i, row->estimates->reason_ns[i] }
				       : seen.at[i];

		entry.time_ns = min_u64(entry.time_ns, left_ns);
		left_ns -= entry.time_ns;
		blocked_on_add(&lists->reasons, &entry);
	}
	blocked_on_add(&lists->reasons, &(struct blocked_on){ REASON_UNKNOWN, left_ns });
}

static void add_member(struct subject_lists *lists, const struct evidence *evidence,
		       const struct summary_row *row)
{
	const struct worst *worst = stalls_of(evidence->stalls, row->thread);

	add_blame(lists, blame_waited_behind(evidence->blame, row->thread),
		  totals_runnable_ns(&row->totals));
	add_reasons(lists, evidence, row);
	if (row->features & FEATURE_WAKEUPS)
		blocks_add_objects(evidence->blocks, row->thread, &lists->objects);
	if (lists->path.follow == FOLLOW_ALL)
		blocks_add_wakers(evidence->blocks, row->thread, &lists->wakers);
	breakdown_merge(&lists->interrupts, blame_interrupted_by(evidence->blame, row->thread));
	vec_each(stall, &worst->waits)
		vec_push(&lists->waits, *stall);
	vec_each(stall, &worst->blocks)
		vec_push(&lists->blocks, *stall);
}

static int by_falling_length(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	return COMPARE(stall_length_ns(b), stall_length_ns(a)) ?: COMPARE(a->start_ns, b->start_ns);
}

static void keep_worst(stall_vec *stalls, size_t count)
{
	size_t kept = 0;

	/* There may be very many, and few are kept. */
	for (size_t i = 0; i < stalls->len; i++) {
		if (kept == count && by_falling_length(&stalls->at[i], &stalls->at[kept - 1]) >= 0)
			continue;
		kept += kept < count;
		stalls->at[kept - 1] = stalls->at[i];
		qsort(stalls->at, kept, sizeof(struct stall *), by_falling_length);
	}
	stalls->len = kept;
}

static bool follow_wholly(struct explanation *explanation, const struct subject *subject,
			  struct path *path)
{
	path->steps_left = &explanation->steps_left;
	vec_each(member, &subject->members)
		if (!paths_follow(explanation->evidence->paths, (*member)->thread,
				  explanation->model->window, path))
			return false;
	return true;
}

/* Where the blocks that are not idle lead, scaled to their whole time if only some were followed.
 */
static void follow_causes(const struct explanation *explanation, const struct subject *subject,
			  struct path *path)
{
	const struct evidence *evidence = explanation->evidence;
	size_t count = subject->members.len, stride = (count - 1) / FOLLOWED_MEMBERS + 1;
	u64 whole_ns = 0;

	for (size_t i = 0; i < count; i++) {
		const struct thread *thread = subject->members.at[i]->thread;
		const struct thread_blocks *blocks = blocks_of(evidence->blocks, thread);
		u64 mask = 0;

		vec_each(total, &blocks->totals)
			if (blocks_kind(evidence->blocks, thread, total) != BLOCK_IDLE) {
				mask |= 1ULL << (total - blocks->totals.at);
				whole_ns += total->time_ns;
			}
		if (mask && i % stride == 0)
			paths_follow_blocks(evidence->paths, thread, mask,
					    STEPS_FOR_A_SUBJECT / min_u64(count, FOLLOWED_MEMBERS),
					    path);
	}

	u64 followed_ns = path->own.total_ns + path->others.total_ns;
	double factor = followed_ns ? (double)whole_ns / (double)followed_ns : 0;

	path->others.total_ns = 0;
	vec_each(item, &path->others)
		path->others.total_ns += item->time_ns =
			(u64)((double)item->time_ns * factor + 0.5);
}

static void follow_subject(struct explanation *explanation, const struct subject *subject,
			   struct subject_lists *lists)
{
	lists->followed = lists->path.follow != FOLLOW_ALL ||
			  follow_wholly(explanation, subject, &lists->path);
	if (lists->path.follow != FOLLOW_ALL)
		follow_causes(explanation, subject, &lists->path);
	if (!lists->followed)
		path_free(&lists->path);
	vec_each(stall, &lists->blocks)
		stall_follow(explanation->evidence, *stall, &explanation->steps_left);
}

/* Text has no room for each of the things that a pool waits on while it has no work. */
static void merge_idle(waited_for_vec *objects)
{
	waited_for_vec merged = { 0 };
	size_t idle[REASON_COUNT] = { 0 };

	vec_each(entry, objects)
		idle[entry->reason] += entry->kind == BLOCK_IDLE;
	vec_each(entry, objects) {
		if (entry->kind == BLOCK_IDLE && idle[entry->reason] > 1)
			entry->object = 0;
		waited_for_add(&merged, entry);
	}
	waited_for_free(objects);
	*objects = merged;
}

static void shorten(struct subject_lists *lists, size_t items)
{
	breakdown_shorten(&lists->behind, items);
	breakdown_shorten(&lists->wakers, items);
	breakdown_shorten(&lists->path.others, items);
	vec_each(stall, &lists->waits)
		breakdown_shorten(&(*stall)->behind, items);
	vec_each(stall, &lists->blocks)
		breakdown_shorten(&(*stall)->path.others, items);
}

struct subject_lists subject_lists_of(struct explanation *explanation,
				      const struct subject *subject, enum follow follow)
{
	u32 features = explanation->model->info->features;
	struct subject_lists lists = { .path.follow = follow };

	vec_each(member, &subject->members)
		add_member(&lists, explanation->evidence, *member);
	blocked_on_sort(&lists.reasons);

	AUTO_BREAKDOWN struct breakdown tagged = lists.wakers;

	lists.wakers = breakdown_untagged(&tagged);
	if (!(features & FEATURE_WAKEUPS))
		vec_each(reason, &lists.reasons)
			vec_push(&lists.objects, (struct waited_for){ .reason = reason->reason,
								      .time_ns = reason->time_ns,
								      .count = reason->count });
	if (follow != FOLLOW_ALL)
		merge_idle(&lists.objects);
	waited_for_sort(&lists.objects);
	breakdown_sort(&lists.interrupts);
	keep_worst(&lists.waits, explanation->request.stalls);
	keep_worst(&lists.blocks, explanation->request.stalls);
	if (features & FEATURE_WAKERS)
		follow_subject(explanation, subject, &lists);
	shorten(&lists, follow == FOLLOW_ALL
				? max_u64(ITEMS_FOR_ALL / explanation->subjects.len, LEAST_ITEMS)
				: BREAKDOWN_LIMIT);
	return lists;
}

void subject_lists_free(struct subject_lists *lists)
{
	breakdown_free(&lists->behind);
	vec_free(&lists->reasons);
	waited_for_free(&lists->objects);
	breakdown_free(&lists->wakers);
	breakdown_free(&lists->interrupts);
	vec_free(&lists->waits);
	vec_each(stall, &lists->blocks)
		path_free(&(*stall)->path);
	vec_free(&lists->blocks);
	path_free(&lists->path);
}
