#include "analysis/explanation.h"

#include <string.h>

#include "base/text.h"

/* Following every thread's path costs up to threads times spans, so it stops at about the spans. */
enum { LEAST_PATH_STEPS = 300000 };

struct builder {
	struct explanation *explanation;
	const struct evidence *evidence;
	const struct explanation_request *request;
	struct map positions; /* of subjects, plus one, by key */
	size_t steps;
};

/* A process's first thread seldom does what its workers do, even under the same name. */
static size_t *position_of_likes(struct builder *builder, const struct thread *thread)
{
	struct {
		char stem[COMM_SIZE];
		u64 cgroup;
		u32 pid;
		s32 prio;
	} key = { .cgroup = thread->attrs.cgroup, .prio = thread->attrs.prio };

	if (thread->pid == thread->tid) {
		memcpy(key.stem, thread->comm, COMM_SIZE);
	} else {
		name_stem(key.stem, thread->comm);
		key.pid = thread->pid;
	}
	return map_slot_key(&builder->positions, &key, sizeof(key), sizeof(size_t));
}

static struct subject *subject_for(struct builder *builder, const struct thread *thread)
{
	struct explanation *explanation = builder->explanation;
	size_t *position;

	if (builder->request->by == BY_AUTO) {
		position = position_of_likes(builder, thread);
	} else {
		struct group_key key = group_key_of(thread, builder->request->by);

		position = map_slot_key(&builder->positions, &key, sizeof(key), sizeof(size_t));
	}
	if (!*position) {
		vec_push(&explanation->subjects,
			 (struct subject){ .who = owner_of_thread(thread), .life = { NEVER, 0 } });
		*position = explanation->subjects.len;
	}
	return &explanation->subjects.at[*position - 1];
}

static void add_blame(struct subject *subject, const struct breakdown *behind, u64 runnable_ns)
{
	struct owner unknown = owner_of_kind(OWNER_UNKNOWN, 0);

	breakdown_merge(&subject->behind, behind);
	/* Some sources know of more waiting, from the kernel's counter, than their events show. */
	if (runnable_ns > behind->total_ns)
		breakdown_add(&subject->behind, &unknown, runnable_ns - behind->total_ns, 0);
}

static void add_reasons(struct subject *subject, const struct summary_row *row,
			const blocked_on_vec *seen)
{
	u64 left_ns = totals_blocked_ns(&row->totals);

	subject->estimated |= !!row->estimates;
	for (size_t i = 0; i < (row->estimates ? REASON_COUNT : seen->len); i++) {
		struct blocked_on entry =
			row->estimates ? (struct blocked_on){ (u8)i, row->estimates->reason_ns[i] }
				       : seen->at[i];

		entry.time_ns = min_u64(entry.time_ns, left_ns);
		left_ns -= entry.time_ns;
		blocked_on_add(&subject->reasons, &entry);
	}
	blocked_on_add(&subject->reasons, &(struct blocked_on){ REASON_UNKNOWN, left_ns });
}

/* Blocks in which a thread has work to do, as opposed to waiting for some to come. */
static bool is_hindrance(u8 reason)
{
	return BIT(reason) & (BIT(REASON_FUTEX) | BIT(REASON_PIPE_EMPTY) | BIT(REASON_PIPE_FULL) |
			      BIT(REASON_FILE_LOCK) | BIT(REASON_IPC));
}

/* A futex that a different sort of thread wakes is as likely a queue of work as a lock. */
static bool may_be_idle(const struct thread *thread, const struct owner *waker)
{
	return waker->tag == REASON_FUTEX && !names_are_alike(thread->comm, waker->comm);
}

/*
 * Time on or for a CPU counts, and so does being held up again and again. One long block, such as
 * a join, counts for little, and idling for next to nothing.
 */
static u64 weight_of(const struct summary_row *row, const struct breakdown *wakers,
		     const struct worst *worst)
{
	const struct totals *totals = &row->totals;
	u64 held_ns = 0, longest_ns = worst->blocks.len ? stall_length_ns(worst->blocks.at[0]) : 0;
	s16 prio = row->thread->attrs.prio;

	vec_each(waker, wakers)
		if (waker->owner.kind == OWNER_THREAD && is_hindrance(waker->owner.tag))
			held_ns +=
				waker->time_ns / (may_be_idle(row->thread, &waker->owner) ? 10 : 1);
	for (size_t reason = 0; row->estimates && reason < REASON_COUNT; reason++)
		if (is_hindrance((u8)reason) && totals->voluntary > 10)
			held_ns += row->estimates->reason_ns[reason] / 2;
	return totals->state_ns[STATE_RUNNING] + 2 * totals_runnable_ns(totals) +
	       totals->state_ns[STATE_UNINTERRUPTIBLE] + totals->state_ns[STATE_IOWAIT] +
	       sub_or_zero(held_ns, longest_ns) / 2 + row->wall_ns / 1000 +
	       (prio != PRIO_NONE && prio < 100 ? 10 * totals->max_delay_ns : 0);
}

static void add_member(struct builder *builder, const struct summary_row *row)
{
	const struct evidence *evidence = builder->evidence;
	const struct thread *thread = row->thread;
	struct subject *subject = subject_for(builder, thread);
	const struct worst *worst = stalls_of(builder->evidence->stalls, thread);
	struct owner who = owner_of_thread(thread);
	u64 begin_ns = window_clamp(&evidence->model->window, thread->begin_ns);
	AUTO_BREAKDOWN struct breakdown wakers = { 0 };

	if (subject->members.len) {
		subject->who.kind = OWNER_NAME;
		owner_widen(&subject->who, &who);
		name_widen(subject->who.comm, who.comm);
	}
	vec_push(&subject->members, row);
	subject->life.from_ns = min_u64(subject->life.from_ns, begin_ns);
	subject->life.to_ns = max_u64(subject->life.to_ns, begin_ns + row->wall_ns);
	for (size_t state = 0; state < STATE_COUNT; state++)
		subject->totals.state_ns[state] += row->totals.state_ns[state];
	add_blame(subject, blame_waited_behind(evidence->blame, thread),
		  totals_runnable_ns(&row->totals));
	AUTO_VEC blocked_on_vec reasons = { 0 };

	blocks_add_reasons(evidence->blocks, thread, &reasons);
	add_reasons(subject, row, &reasons);
	blocks_add_wakers(evidence->blocks, thread, &wakers);
	breakdown_merge(&subject->wakers, &wakers);
	breakdown_merge(&subject->interrupts, blame_interrupted_by(evidence->blame, thread));
	vec_each(stall, &worst->waits)
		vec_push(&subject->waits, *stall);
	vec_each(stall, &worst->blocks)
		vec_push(&subject->blocks, *stall);
	subject->weight_ns += weight_of(row, &wakers, worst);
}

static int by_falling_length(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (stall_length_ns(a) != stall_length_ns(b))
		return COMPARE(stall_length_ns(b), stall_length_ns(a));
	return COMPARE(a->start_ns, b->start_ns);
}

static void keep_worst(stall_vec *stalls, size_t count)
{
	vec_sort(stalls, by_falling_length);
	stalls->len = min_u64(stalls->len, count);
}

static void finish_subject(const struct builder *builder, struct subject *subject)
{
	enum group_by by = builder->request->by;

	subject->name = by == BY_AUTO || by == BY_THREAD
				? xstrdup(text_comm(subject->who.comm).s)
				: group_name_of(builder->evidence->model,
						subject->members.at[0]->thread, by);
	if (by == BY_THREAD)
		subject->row = subject->members.at[0];
	breakdown_sort(&subject->behind);
	breakdown_sort(&subject->wakers);
	breakdown_sort(&subject->interrupts);
	blocked_on_sort(&subject->reasons);
	keep_worst(&subject->waits, builder->request->stalls);
	keep_worst(&subject->blocks, builder->request->stalls);
}

static int by_falling_weight(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return a->weight_ns != b->weight_ns ? COMPARE(b->weight_ns, a->weight_ns)
					    : COMPARE(a->who.id, b->who.id);
}

static void follow_subject(struct builder *builder, struct subject *subject)
{
	const struct evidence *evidence = builder->evidence;

	vec_each(member, &subject->members) {
		subject->path.steps_left = &builder->steps;
		if (!paths_follow(evidence->paths, (*member)->thread, evidence->model->window,
				  &subject->path)) {
			model_note(evidence->model, "There are too many wakeups to follow those of "
						    "every thread; choose one with --path TID.");
			path_free(&subject->path);
			return;
		}
	}
	vec_each(stall, &subject->blocks)
		stall_follow(evidence, *stall, &builder->steps);
	subject->followed = true;
}

/* A command's first thread, if its end was seen: until then its last wait leads nowhere. */
static const struct thread *choose_root(const struct explanation *explanation)
{
	u32 command_pid = explanation->model->info->command_pid;
	const struct thread *first =
		command_pid ? model_find(explanation->model, command_pid) : NULL;

	if (first && first->selected && first->ended &&
	    window_holds(&explanation->model->window, first->end_ns))
		return first;
	return explanation->subjects.len ? explanation->subjects.at[0].members.at[0]->thread : NULL;
}

static void follow(struct builder *builder)
{
	struct explanation *explanation = builder->explanation;
	const struct explanation_request *request = builder->request;
	const struct evidence *evidence = builder->evidence;
	struct model *model = evidence->model;
	u64 horizon_ns = paths_horizon_ns(evidence->paths);

	explanation->root_chosen = request->root;
	explanation->root = request->root ? request->root : choose_root(explanation);
	if (!explanation->root)
		return;

	const stall_vec *blocks = &stalls_of(builder->evidence->stalls, explanation->root)->blocks;

	paths_follow(evidence->paths, explanation->root, model->window, &explanation->path);
	if (blocks->len) {
		stall_follow(evidence, blocks->at[0], NULL);
		explanation->longest = blocks->at[0];
	}
	for (size_t i = 0; i < explanation->subjects.len; i++)
		if (!request->followed || i < request->followed)
			follow_subject(builder, &explanation->subjects.at[i]);
	if (horizon_ns)
		model_note(model,
			   "Critical paths cover only the last %s; --history keeps more. The other "
			   "figures cover the whole window.",
			   text_time(sub_or_zero(model->window.to_ns, horizon_ns)).s);
}

/* Adds notes on the parts of an explanation that the source cannot give. */
static void note_gaps(struct model *model)
{
	u32 features = model->info->features;

	if (!(features & FEATURE_SWITCHES))
		model_note(model, "This source has no switches, so it cannot show who had the CPU, "
				  "or single stalls.");
	else if (!(features & (FEATURE_CPU_OWNERS | FEATURE_ALL_TASKS)))
		model_note(model,
			   "This source shows only the traced threads, so a CPU that anything "
			   "else held has an unknown holder.");
	else if (!(features & FEATURE_MIGRATIONS))
		model_note(model,
			   "Without migration events, a wait after a wakeup is blamed on the "
			   "CPU where it ended, and any other on the CPU where it began.");
	if (!(features & FEATURE_WAKERS))
		model_note(model,
			   "This source has no %s, so it cannot show who woke a thread, or "
			   "the critical path.",
			   features & FEATURE_WAKEUPS ? "wakers" : "wakeups");
	if (!(features & (FEATURE_REASONS | FEATURE_ESTIMATES)))
		model_note(model, "This source does not say what threads were blocked on.");
}

struct explanation *explanation_new(struct evidence *evidence, const struct summary *threads,
				    const struct explanation_request *request)
{
	struct explanation *explanation = NEW(struct explanation);
	struct builder builder = { explanation, evidence, request,
				   .steps = LEAST_PATH_STEPS +
					    paths_span_count(evidence->paths) / 2 };

	evidence_settle(evidence);
	explanation->model = evidence->model;
	explanation->threads = threads;
	vec_each(row, &threads->rows)
		add_member(&builder, row);
	if (request->by != BY_AUTO && request->by != BY_THREAD) {
		explanation->groups = summary_group(threads, request->by, 0);
		vec_each(row, &explanation->groups->rows)
			subject_for(&builder, row->thread)->row = row;
	}
	map_free(&builder.positions);
	vec_each(subject, &explanation->subjects)
		finish_subject(&builder, subject);
	vec_sort(&explanation->subjects, by_falling_weight);
	if (evidence->model->info->features & FEATURE_WAKERS)
		follow(&builder);
	note_gaps(evidence->model);
	return explanation;
}

void explanation_free(struct explanation *explanation)
{
	vec_each(subject, &explanation->subjects) {
		free(subject->name);
		vec_free(&subject->members);
		breakdown_free(&subject->behind);
		vec_free(&subject->reasons);
		breakdown_free(&subject->wakers);
		breakdown_free(&subject->interrupts);
		vec_free(&subject->waits);
		vec_free(&subject->blocks);
		path_free(&subject->path);
	}
	vec_free(&explanation->subjects);
	path_free(&explanation->path);
	if (explanation->groups)
		summary_free(explanation->groups);
	free(explanation);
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

struct bottleneck explanation_bottleneck(const struct explanation *explanation)
{
	bool followed = explanation->root;
	AUTO_BREAKDOWN struct breakdown all =
		followed ? path_whole(&explanation->path) : busy_threads(explanation);
	AUTO_BREAKDOWN struct breakdown untagged = breakdown_untagged(&all);
	AUTO_BREAKDOWN struct breakdown threads = breakdown_by_stem(&untagged);
	AUTO_BREAKDOWN struct breakdown activities = breakdown_by_stem(&all);
	struct bottleneck bottleneck = { .whole_ns = all.total_ns, .followed = followed };
	size_t found = 0;

	if (!threads.len ||
	    (!followed && threads.at[0].time_ns <= explanation->threads->window_ns / 2))
		return bottleneck;
	bottleneck.who = threads.at[0];
	vec_each(item, &activities)
		if (item->owner.id == bottleneck.who.owner.id &&
		    found < ARRAY_SIZE(bottleneck.doing))
			bottleneck.doing[found++] = *item;
	return bottleneck;
}
