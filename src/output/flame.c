#include "output/flame_boxes.h"

enum { MAX_DEPTH = 600 };

/* What ends a stack, where it must be told from those in other states. */
static const char *const state_frames[STATE_COUNT] = {
	[STATE_RUNNING] = "[running]", [STATE_RUNNABLE] = CPU_WAIT_FRAME,
	[STATE_SLEEP] = "[sleep]",     [STATE_UNINTERRUPTIBLE] = "[uninterruptible]",
	[STATE_IOWAIT] = "[I/O wait]", [STATE_STOPPED] = "[stopped]",
	[STATE_BLOCKED] = "[blocked]",
};

/* A part of a row's time. */
struct row_part {
	u64 ns;
	enum state state;
	u64 samples;
};

static void widen(const struct flame *graph, struct box *box, struct row_part part)
{
	*(graph->adding_old ? &box->old_ns : &box->ns) +=
		graph->compared ? (u64)((double)part.ns * graph->scale) : part.ns;
	box->state_ns[part.state] += part.ns;
	box->samples += part.samples;
}

char *stacks_row_title(const struct stack_profile *profile, const struct stack_row *row)
{
	/* Other groupings must not read the thread: diff keeps profiles longer than their models.
	 */
	u32 id = profile->by == BY_THREAD    ? row->thread->tid
		 : profile->by == BY_PROCESS ? row->thread->pid
					     : 0;

	return id ? xasprintf("%s %u", row->name, id) : xstrdup(row->name);
}

static struct box *enter(struct flame *graph, struct box *parent, const char *name,
			 enum box_kind kind, struct row_part part)
{
	name = map_intern(&graph->names, name);

	u64 key[] = { (size_t)parent, (size_t)name, kind };
	struct box *box = map_slot_key(&graph->boxes, key, sizeof(key), sizeof(*box));

	if (!box->name) {
		*box = (struct box){ .name = name, .kind = kind };
		vec_push(&parent->children, box);
	}
	widen(graph, box, part);
	return box;
}

static struct box *enter_frames(struct flame *graph, struct box *box, struct stack_frames frames,
				struct row_part part)
{
	for (size_t i = min_u64(frames.user.len, MAX_DEPTH / 2); i--;)
		box = enter(graph, box, frames.user.at[i],
			    frames.user.at[i][0] == '[' ? KIND_UNKNOWN : KIND_USER, part);
	for (size_t i = min_u64(frames.kernel.len, MAX_DEPTH / 2); i--;)
		box = enter(graph, box, frames.kernel.at[i], KIND_KERNEL, part);
	return box;
}

static void add_part(struct flame *graph, const char *title, const struct stack_row *row,
		     struct row_part part, bool idle)
{
	const char *last = state_frames[part.state];
	struct box *box = &graph->root;

	if (!part.ns)
		return;
	widen(graph, box, part);
	if (idle)
		box = enter(graph, box, "[idle]", KIND_IDLE, part);
	box = enter(graph, box, title, KIND_GROUP, part);
	box = enter_frames(graph, box, (struct stack_frames){ row->kernel, row->user }, part);
	if (row->waker) {
		AUTO_FREE char *waker = xasprintf(WAKER_FRAME, row->waker);

		box = enter_frames(graph, enter(graph, box, waker, KIND_GROUP, part),
				   row->waker_frames, part);
	}
	if (last && (graph->names_states || part.state == STATE_RUNNABLE))
		enter(graph, box, last, KIND_WAIT, part);
}

static void add_row(struct flame *graph, const struct stack_profile *profile,
		    const struct stack_row *row)
{
	AUTO_FREE char *title = stacks_row_title(profile, row);
	const struct stack_time *time = &row->time;

	add_part(graph, title, row, (struct row_part){ time->runnable_ns, STATE_RUNNABLE }, false);
	for (enum state state = 0; state < STATE_COUNT; state++) {
		u64 idle_ns = graph->by_state ? time->idle_ns[state] : 0;
		struct row_part part = { time->state_ns[state] - idle_ns, state,
					 state == STATE_RUNNING ? time->samples : 0 };

		if (state_is_runnable(state))
			continue;
		add_part(graph, title, row, part, false);
		add_part(graph, title, row, (struct row_part){ idle_ns, state }, true);
	}
}

struct flame *flame_new(void)
{
	struct flame *graph = NEW(struct flame);

	graph->root = (struct box){ .name = "all", .kind = KIND_GROUP };
	return graph;
}

void flame_add(struct flame *graph, const struct stack_profile *profile)
{
	graph->by_state = !graph->compared && (profile->states & BIT(STATE_RUNNING));
	graph->names_states = graph->by_state && profile->states != BIT(STATE_RUNNING);
	vec_each(row, &profile->rows)
		add_row(graph, profile, row);
}

void flame_add_compared(struct flame *graph, const struct stack_profile *profile, bool old,
			double scale)
{
	graph->compared = true;
	graph->adding_old = old;
	graph->scale = scale;
	flame_add(graph, profile);
}

void flame_free(struct flame *graph)
{
	map_each(struct box, box, &graph->boxes)
		vec_free(&box->children);
	vec_free(&graph->root.children);
	map_free(&graph->boxes);
	map_free(&graph->names);
	vec_free(&graph->labels);
	map_free(&graph->label_numbers);
	free(graph);
}
