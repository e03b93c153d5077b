/* Follows the blocks of a finding to whoever is at their root, and what that thread was doing. */
#include "analysis/diagnosis/finders.h"

enum { STEPS = 60000, FOLLOWED_VICTIMS = 16, PAUSES_LOOKED_AT = 16 };

/* Gives at most FOLLOWED_VICTIMS of the victims an equal share of the steps. */
static void follow(const struct diagnosis *diagnosis, const struct finding *finding,
		   struct path *path)
{
	size_t count = finding->victims.len, stride = (count - 1) / FOLLOWED_VICTIMS + 1;

	for (size_t i = 0; i < count; i += stride)
		paths_follow_blocks(diagnosis->evidence->paths, finding->victims.at[i].thread,
				    finding->victims.at[i].totals,
				    STEPS / min_u64(count, FOLLOWED_VICTIMS), path);
}

/* The part of the path that leads to a known state of another thread, if that is enough to judge
 * by. */
static struct suspect root_of(const struct path *path)
{
	AUTO_BREAKDOWN struct breakdown known = { 0 };

	vec_each(item, &path->others)
		if (item->owner.tag != STATE_UNKNOWN)
			breakdown_add(&known, &item->owner, item->time_ns, item->count);
	return suspect_of(&known, known.total_ns >= (path->own.total_ns + path->others.total_ns) / 4
					  ? known.total_ns
					  : NEVER);
}

static void overrule(struct diagnosis *diagnosis, const struct finding *finding,
		     enum block_kind kind)
{
	vec_each(victim, &finding->victims)
		blocks_overrule(diagnosis->evidence->blocks, victim->thread, victim->totals, kind);
}

struct sampling {
	const struct sample_log *log;
	struct finding *finding;
};

static void add_samples(void *context, const struct thread *thread, struct window part)
{
	const struct sampling *sampling = context;
	struct finding *finding = sampling->finding;

	if (names_are_alike(thread->comm, finding->root.owner.comm) &&
	    (finding->root.alike.count != 1 || thread->tid == finding->root.owner.tid))
		sample_set_add(&finding->samples, sampling->log, thread, part.from_ns, part.to_ns);
}

/* The largest thing that `thread` waited for with the activity in `tag`. The caller frees its
 * owners. */
static struct waited_for object_of_activity(const struct evidence *evidence,
					    const struct thread *thread, u8 tag)
{
	struct activity activity = activity_of_tag(tag);
	CLEANUP(waited_for_free) waited_for_vec objects = { 0 };

	blocks_add_objects(evidence->blocks, thread, &objects);
	waited_for_sort(&objects);
	vec_each(entry, &objects)
		if (activity.reason && entry->reason == activity.reason &&
		    (entry->kind == BLOCK_IDLE) ==
			    (activity.idle || activity.reason == REASON_TIMED_SLEEP)) {
			struct waited_for found = *entry;

			entry->owners = (struct breakdown){ 0 };
			return found;
		}
	return (struct waited_for){ .reason = activity.reason };
}

static void find_root(struct diagnosis *diagnosis, struct finding *finding)
{
	const struct evidence *evidence = diagnosis->evidence;
	AUTO_PATH struct path path = { .follow = FOLLOW_CAUSES };

	follow(diagnosis, finding, &path);
	finding->holder = suspect_of(&finding->what.owners, finding->time_ns);
	finding->root = root_of(&path);

	const struct thread *root = owner_thread(diagnosis->model, &finding->root.owner);
	struct sampling sampling = { evidence->samples, finding };
	AUTO_PATH struct path again = { FOLLOW_CAUSES, .ran = add_samples, .context = &sampling };

	if (!root)
		return;
	finding->root_what = object_of_activity(evidence, root, finding->root.owner.tag);
	finding->root_stack = finding->root_what.stack;
	if (finding->root.owner.tag == STATE_RUNNING && evidence->samples)
		follow(diagnosis, finding, &again);
}

static u64 idle_part_ns(const struct breakdown *breakdown)
{
	u64 idle_ns = 0;

	vec_each(item, breakdown)
		idle_ns += activity_of_tag(item->owner.tag).idle ? item->time_ns : 0;
	return idle_ns;
}

/*
 * In some pools one worker holds a lock while it waits for work, and the others queue for that
 * lock. They are idle too, unless the holder waits for a client that it is already serving.
 */
static bool is_idle_pool(const struct diagnosis *diagnosis, const struct finding *finding)
{
	AUTO_PATH struct path path = { .follow = FOLLOW_ONE_HOP };

	follow(diagnosis, finding, &path);

	struct suspect holder = root_of(&path);
	const struct thread *thread = owner_thread(diagnosis->model, &holder.owner);

	if (!thread || idle_part_ns(&path.others) < path.others.total_ns / 10 * 7 ||
	    !names_are_alike(thread->comm, finding->victims.at[0].thread->comm))
		return false;

	struct waited_for what = object_of_activity(diagnosis->evidence, thread, holder.owner.tag);
	const char *name = model_text(diagnosis->model, TEXT_OBJECT, what.object);

	breakdown_free(&what.owners);
	return what.reason != REASON_SOCKET || !name || !strstr(name, " -> ");
}

/* The holder was kept off the CPU by a thread whose priority lies between its own and the waiter's.
 */
static void find_inversion(struct diagnosis *diagnosis, struct finding *finding)
{
	const struct evidence *evidence = diagnosis->evidence;
	const struct thread *low = owner_thread(diagnosis->model, &finding->root.owner);
	s16 high_prio = finding_victims(finding).attrs.prio;

	if (!low || finding->root.owner.tag != STATE_RUNNABLE || high_prio == PRIO_NONE)
		return;
	vec_each(wait, &stalls_of(evidence->stalls, low)->waits) {
		const struct breakdown_item *mid = (*wait)->behind.at;
		s16 low_prio = (*wait)->thread.attrs.prio, mid_prio = mid->owner.attrs.prio;
		/* Among ordinary threads, any that competes with the holder is below a real-time
		 * waiter. */
		bool between = mid_prio > high_prio && low_prio > high_prio &&
			       (mid_prio < low_prio || (high_prio < 100 && low_prio >= 100));
		u64 overlap_ns = 0;

		vec_each(victim, &finding->victims)
			vec_each(block, &stalls_of(evidence->stalls, victim->thread)->blocks)
				if ((*block)->object == finding->what.object)
					overlap_ns += sub_or_zero(
						min_u64((*wait)->end_ns, (*block)->end_ns),
						max_u64((*wait)->start_ns, (*block)->start_ns));
		if (mid->owner.kind == OWNER_THREAD && between &&
		    mid->time_ns > stall_length_ns(*wait) / 2 &&
		    overlap_ns > stall_length_ns(*wait) / 2) {
			finding->kind = FINDING_PRIORITY_INVERSION;
			finding->above = mid->owner;
			return;
		}
	}
}

/* An inversion tells the holder's wait for a CPU, which is then no finding of its own. */
static void drop_holders_wait(struct diagnosis *diagnosis, const struct finding *inversion)
{
	struct findings *findings = &diagnosis->findings;
	size_t kept = 0;

	vec_each(finding, findings) {
		if (finding->kind <= FINDING_PREEMPTED && finding->victims.len == 1 &&
		    finding->victims.at[0].thread->tid == inversion->root.owner.tid)
			finding_free(finding);
		else
			findings->at[kept++] = *finding;
	}
	findings->len = kept;
}

bool trace_lock(struct diagnosis *diagnosis, struct finding *finding)
{
	if (finding->what.kind == BLOCK_LOCK && is_idle_pool(diagnosis, finding)) {
		overrule(diagnosis, finding, BLOCK_IDLE);
		return false;
	}
	find_root(diagnosis, finding);
	if (!finding->root_stack && finding->root.owner.tid == finding->holder.owner.tid)
		finding->root_stack = finding->what.waker_stack;
	if (finding->kind == FINDING_LOCK_CONTENTION)
		find_inversion(diagnosis, finding);
	if (finding->kind == FINDING_PRIORITY_INVERSION)
		drop_holders_wait(diagnosis, finding);
	return true;
}

/* On a queue the trail ends at a producer, which never waits on that semaphore itself. */
bool takes_turns(struct diagnosis *diagnosis, struct finding *finding)
{
	AUTO_PATH struct path path = { .follow = FOLLOW_CAUSES };
	u64 by_waiters_ns = 0;

	overrule(diagnosis, finding, BLOCK_LOCK);
	follow(diagnosis, finding, &path);
	vec_each(item, &path.others)
		if (!activity_of_tag(item->owner.tag).idle &&
		    finding_has_victim(finding, owner_thread(diagnosis->model, &item->owner)))
			by_waiters_ns += item->time_ns;
	if (by_waiters_ns <= (path.own.total_ns + path.others.total_ns) / 10 * 8) {
		overrule(diagnosis, finding, BLOCK_IDLE);
		return false;
	}
	finding->whole_ns += finding->time_ns;
	return true;
}

/* A peer that was itself waiting for work owed no answer: the victims subscribe to it. */
bool trace_peer(struct diagnosis *diagnosis, struct finding *finding)
{
	find_root(diagnosis, finding);
	if (!activity_of_tag(finding->root.owner.tag).idle)
		return true;
	overrule(diagnosis, finding, BLOCK_UNSURE);
	return false;
}

/* Who ran in the victims' longest stops: collectors, the VM thread, or a thread that had not
 * stopped. */
static u64 add_runners(const struct diagnosis *diagnosis, const struct finding *finding,
		       struct breakdown *runners, struct breakdown *collectors)
{
	const struct evidence *evidence = diagnosis->evidence;
	u32 pid = finding->victims.at[0].thread->pid;
	size_t looked = 0;
	u64 paused_ns = 0;

	vec_each(victim, &finding->victims)
		vec_each(stall, &stalls_of(evidence->stalls, victim->thread)->blocks) {
			struct window pause = { (*stall)->start_ns, (*stall)->end_ns };

			if (strcmp((*stall)->waker.comm, "VM Thread") != 0 ||
			    looked++ >= PAUSES_LOOKED_AT)
				continue;
			paused_ns += pause.to_ns - pause.from_ns;
			model_each_thread(thread, diagnosis->model) {
				struct owner owner = owner_of_thread(thread);
				u64 ran_ns = thread->pid == pid ? paths_running_ns(evidence->paths,
										   thread, pause)
								: 0;

				owner.tag = STATE_RUNNING;
				if (ran_ns)
					breakdown_add(is_jvm_collector(thread) ? collectors
									       : runners,
						      &owner, ran_ns, 1);
			}
		}
	return paused_ns;
}

static bool has_collector_threads(const struct model *model, u32 pid)
{
	model_each_thread(thread, model)
		if (thread->pid == pid && is_jvm_collector(thread))
			return true;
	return false;
}

bool trace_safepoint(struct diagnosis *diagnosis, struct finding *finding)
{
	AUTO_BREAKDOWN struct breakdown runners = { 0 };
	AUTO_BREAKDOWN struct breakdown collectors = { 0 };
	u64 paused_ns = add_runners(diagnosis, finding, &runners, &collectors);
	bool collects = collectors.total_ns > runners.total_ns;

	finding->root = suspect_of(collects ? &collectors : &runners,
				   max_u64(paused_ns / 2, runners.total_ns + collectors.total_ns));

	const struct thread *root = owner_thread(diagnosis->model, &finding->root.owner);

	if (!root)
		return true;
	/* The serial collector has no threads of its own, and works on the VM thread. */
	if (collects ||
	    (is_jvm_thread(root) && !has_collector_threads(diagnosis->model, root->pid)))
		finding->kind = FINDING_GC_PAUSE;
	else if (diagnosis->evidence->samples)
		vec_each(stall,
			 &stalls_of(diagnosis->evidence->stalls, finding->victims.at[0].thread)
				  ->blocks)
			sample_set_add(&finding->samples, diagnosis->evidence->samples, root,
				       (*stall)->start_ns, (*stall)->end_ns);
	return true;
}

static bool explains(const struct finding *cause, const struct finding *effect,
		     const struct thread *root)
{
	struct activity activity = activity_of_tag(effect->root.owner.tag);
	const struct owner *culprit = finding_culprit(cause);

	if (effect->kind == FINDING_SLOW_PEER && culprit && culprit->tid == root->tid &&
	    cause->root.owner.tag == effect->root.owner.tag)
		return true;
	if (!finding_has_victim(cause, root))
		return false;
	if (activity.state == STATE_RUNNABLE)
		return cause->kind <= FINDING_PREEMPTED;
	if (activity.state == STATE_THROTTLED)
		return cause->kind >= FINDING_THROTTLED && cause->kind <= FINDING_RT_THROTTLING;
	/* A named lock that is held across I/O is a fault of its own. */
	return effect->what.kind != BLOCK_LOCK && activity.reason &&
	       effect->root_what.kind == cause->what.kind && cause->what.kind != BLOCK_PEER;
}

bool merge_into_root_cause(struct diagnosis *diagnosis, const struct finding *finding)
{
	const struct thread *root = owner_thread(diagnosis->model, &finding->root.owner);
	const struct suspect *suspect = &finding->root;

	if (!root || finding->kind == FINDING_PRIORITY_INVERSION || finding->kind == FINDING_GIL)
		return false;
	vec_each(cause, &diagnosis->findings) {
		if (!explains(cause, finding, root))
			continue;

		u64 explained_ns = (u64)((double)finding->time_ns * (double)suspect->alike.time_ns /
					 (double)suspect->whole_ns);

		if (explained_ns > cause->downstream_ns) {
			cause->downstream = finding_victims(finding);
			cause->downstream_ns = explained_ns;
		}
		if (!finding_culprit(cause) && cause->kind > FINDING_PREEMPTED)
			cause->root = *suspect;
		return true;
	}
	return false;
}
