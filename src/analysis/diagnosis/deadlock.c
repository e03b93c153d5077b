/* Threads whose last blocks never ended, each on a lock that the next one holds. */
#include "analysis/diagnosis/finders.h"

/* A shorter cycle may be a lock with a timeout, or a holder that was read just as it changed. */
#define STUCK_NS (100 * NS_PER_MS)

/* Who holds what the thread was left waiting for; NULL if it was not, or that is not known. */
static const struct thread *holder_for(const struct evidence *evidence, const struct thread *thread)
{
	const struct block *last = blocks_of(evidence->blocks, thread)->open;

	if (!blocks_of(evidence->blocks, thread)->left_open ||
	    last->end_ns - last->start_ns < STUCK_NS ||
	    !(object_is_lock(last->object) || object_has(last->object, OBJECT_JOIN)))
		return NULL;
	return locks_present_holder(evidence->locks, last);
}

/* Returns false if the blocks of the cycle did not overlap. */
static bool describe_cycle(const struct evidence *evidence, const struct thread *first,
			   struct finding *finding)
{
	struct window common = { 0, NEVER };
	const struct thread *thread = first;

	do {
		const struct block *last = blocks_of(evidence->blocks, thread)->open;

		vec_push(&finding->cycle, (struct cycle_link){ thread, last->object, last->stack });
		common.from_ns = max_u64(common.from_ns, last->start_ns);
		common.to_ns = min_u64(common.to_ns, last->end_ns);
		thread = holder_for(evidence, thread);
	} while (thread != first);
	finding->what.longest_ns = sub_or_zero(common.to_ns, common.from_ns);
	finding->holder.owner = owner_of_thread(holder_for(evidence, first));
	return finding->what.longest_ns >= STUCK_NS;
}

void find_deadlocks(struct diagnosis *diagnosis)
{
	const struct evidence *evidence = diagnosis->evidence;
	/* By thread index: the walk that first reached it, and the finding that it leads to,
	 * plus 1. */
	AUTO_FREE u32 *walk_of = xcalloc(diagnosis->rows.len, sizeof(u32));
	AUTO_FREE u32 *finding_of = xcalloc(diagnosis->rows.len, sizeof(u32));
	AUTO_VEC VEC(struct finding) found = { 0 };
	u32 walk = 0;

	vec_each(row, &diagnosis->threads->rows) {
		const struct thread *thread = row->thread;
		struct finding finding = finding_new(FINDING_DEADLOCK);

		for (walk++; thread && !walk_of[thread->index];
		     thread = holder_for(evidence, thread))
			walk_of[thread->index] = walk;
		if (thread && walk_of[thread->index] == walk &&
		    describe_cycle(evidence, thread, &finding))
			vec_push(&found, finding);
		else
			finding_free(&finding);

		u32 number = !thread			      ? 0
			     : walk_of[thread->index] != walk ? finding_of[thread->index]
			     : finding.cycle.len	      ? (u32)found.len
							      : 0;

		for (thread = row->thread; number && thread && !finding_of[thread->index];
		     thread = holder_for(evidence, thread)) {
			const struct block *last = blocks_of(evidence->blocks, thread)->open;

			finding_of[thread->index] = number;
			if (diagnosis->rows.at[thread->index] && object_is_lock(last->object))
				finding_add_victim(
					diagnosis, &found.at[number - 1],
					(struct victim){ thread, last->end_ns - last->start_ns });
		}
	}
	vec_each(finding, &found)
		diagnosis_settle(diagnosis, finding, finding->victims.len);
}
