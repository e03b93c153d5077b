/* The critical path of a command that does one job, and who takes most of it. A service has none.
 */
#include "views/explain/explanation.h"

/* A command's first thread, if its end was seen: until then its last wait leads nowhere. */
static const struct thread *finished_command(const struct model *model)
{
	u32 command_pid = model->info->command_pid;
	const struct thread *first = command_pid ? model_find(model, command_pid) : NULL;

	return first && first->selected && first->ended &&
			       window_holds(&model->window, first->end_ns)
		       ? first
		       : NULL;
}

/* Without wakeups, only threads that were busy for most of the window stand out. */
static struct breakdown busy_threads(const struct explanation *explanation)
{
	static const u8 states[] = { STATE_RUNNING, STATE_THROTTLED, STATE_RUNNABLE };
	struct breakdown busy = { 0 };

	vec_each(row, &explanation->threads->rows) {
		const u64 *ns = row->totals.state_ns;
		const u64 times[] = { ns[STATE_RUNNING], ns[STATE_THROTTLED],
				      totals_runnable_ns(&row->totals) - ns[STATE_THROTTLED] };
		struct owner owner = owner_of_thread(row->thread);

		for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
			owner.tag = states[i];
			breakdown_add(&busy, &owner, times[i], 1);
		}
	}
	return busy;
}

/* How long threads waited for `sleeper` to answer, as opposed to waiting for it to end. */
static u64 awaited_ns(const struct explanation *explanation, const struct owner *sleeper)
{
	const struct blocks *blocks = explanation->evidence->blocks;
	u64 time_ns = 0;

	vec_each(row, &explanation->threads->rows)
		vec_each(total, &blocks_of(blocks, row->thread)->totals) {
			if (total->shape.reason == REASON_CHILD ||
			    object_has(total->shape.object, OBJECT_JOIN) ||
			    (blocks_kind(blocks, row->thread, total) == BLOCK_IDLE &&
			     total->shape.reason != REASON_PIPE_EMPTY))
				continue;

			AUTO_BREAKDOWN struct breakdown owners = blocks_owners(blocks, total);

			vec_each(item, &owners)
				if (owner_is_named(&item->owner) &&
				    names_are_alike(item->owner.comm, sleeper->comm))
					time_ns += item->time_ns;
		}
	return time_ns;
}

/*
 * A thread that sleeps or waits for events holds up a job only if another waits for its answer, or
 * if nothing else goes on meanwhile. Otherwise it is only how a service stays alive.
 */
static bool holds_up_the_job(const struct explanation *explanation,
			     const struct breakdown_item *doing)
{
	struct activity activity = activity_of_tag(doing->owner.tag);
	u64 slices = 0;

	if (activity.state == STATE_UNKNOWN)
		return false;
	if (!state_is_blocked(activity.state) || activity.state == STATE_UNINTERRUPTIBLE ||
	    BIT(activity.reason) & (BIT(REASON_DISK) | BIT(REASON_FSYNC) | BIT(REASON_PAGE_FAULT) |
				    BIT(REASON_RECLAIM) | BIT(REASON_DIRTY_PAGES)))
		return true;
	if (activity.reason != REASON_TIMED_SLEEP)
		return false;
	if (awaited_ns(explanation, &doing->owner) >= doing->time_ns / 2)
		return true;
	vec_each(row, &explanation->threads->rows)
		slices +=
			row->thread->pid == row->thread->tid ? row->totals.voluntary : NEVER >> 32;
	return !explanation->findings.len && slices < 10 * explanation->threads->rows.len;
}

static void choose(struct bottleneck *bottleneck, const struct breakdown *all)
{
	AUTO_BREAKDOWN struct breakdown untagged = breakdown_untagged(all);
	AUTO_BREAKDOWN struct breakdown threads = breakdown_by_stem(&untagged);
	AUTO_BREAKDOWN struct breakdown activities = breakdown_by_stem(all);
	size_t found = 0;

	bottleneck->whole_ns = all->total_ns;
	if (!threads.len)
		return;
	bottleneck->who = threads.at[0];
	vec_each(item, &activities)
		if (item->owner.id == bottleneck->who.owner.id &&
		    found < ARRAY_SIZE(bottleneck->doing))
			bottleneck->doing[found++] = *item;
}

static void add_samples(void *context, const struct thread *thread, struct window part)
{
	struct explanation *explanation = context;

	sample_set_add(&explanation->bottleneck.samples, explanation->evidence->samples, thread,
		       part.from_ns, part.to_ns);
}

static void follow_root(struct explanation *explanation)
{
	struct evidence *evidence = explanation->evidence;
	const stall_vec *blocks = &stalls_of(evidence->stalls, explanation->root)->blocks;
	size_t steps = 4 * paths_span_count(evidence->paths) + 1000;

	explanation->path = (struct path){ .steps_left = &steps,
					   .ran = evidence->samples ? add_samples : NULL,
					   .context = explanation };
	paths_follow(evidence->paths, explanation->root, explanation->model->window,
		     &explanation->path);
	explanation->longest = blocks->len ? blocks->at[0] : NULL;
}

void explanation_find_bottleneck(struct explanation *explanation)
{
	const struct model *model = explanation->model;
	struct bottleneck *bottleneck = &explanation->bottleneck;
	const struct thread *command = finished_command(model);
	u64 window_ns = explanation->threads->window_ns;

	bottleneck->followed = model->info->features & FEATURE_WAKERS;
	if (bottleneck->followed && explanation->subjects.len &&
	    (command || explanation->request.root || explanation->request.all_paths)) {
		explanation->root = explanation->request.root ?: command ?: explanation->subjects.at[0].members.at[0]->thread;
		follow_root(explanation);
	}
	if (!model->info->command_pid ||
	    (bottleneck->followed && (!command || explanation->root != command)))
		return;

	AUTO_BREAKDOWN struct breakdown all =
		bottleneck->followed ? path_whole(&explanation->path) : busy_threads(explanation);

	choose(bottleneck, &all);
	if (bottleneck->followed ? all.total_ns < window_ns / 10 * 8 ||
					   !holds_up_the_job(explanation, bottleneck->doing)
				 : bottleneck->who.time_ns <= window_ns / 2)
		bottleneck->who.time_ns = 0;
}
