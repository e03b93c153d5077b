#include "analysis/stacks.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

/* The wait before a thread's first instruction is at no stack. */
#define STACK_OF_NEW_THREAD UINT32_MAX

/* One thread's time at one stack. */
struct site {
	const struct thread *thread;
	u32 stack;
	struct stack_time time;
};

/* A block and the wait for a CPU that follows it are one wait. */
struct open_wait {
	struct site *site;
	u64 end_ns;
	u64 length_ns;
	bool moved_on; /* it may have run since its stack was taken */
};

struct stack_counts {
	struct observer observer;
	const struct model *model;
	u32 states;
	struct map sites;	     /* thread index and stack -> struct site */
	VEC(struct open_wait) waits; /* by thread index */
};

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	struct stack_counts *counts = container_of(self, struct stack_counts, observer);
	struct open_wait *wait = vec_slot(&counts->waits, thread->index);
	u64 ns = span->end_ns - span->start_ns;

	if (span->state == STATE_RUNNING || (span->state == STATE_UNKNOWN && thread->totals.slices))
		wait->moved_on = true;
	if (!(counts->states & BIT(span->state)) || !ns)
		return;

	bool is_new = !span->stack && thread->born && thread->begin_ns == span->start_ns;
	bool goes_on = wait->site && wait->end_ns == span->start_ns;
	u32 stack = is_new ? STACK_OF_NEW_THREAD : wait->moved_on ? 0 : span->stack;

	if (!goes_on && (!wait->site || wait->site->stack != stack)) {
		wait->site = map_slot(&counts->sites, (u64)thread->index << 32 | stack,
				      sizeof(struct site));
		wait->site->thread = thread;
		wait->site->stack = stack;
	}

	struct stack_time *time = &wait->site->time;

	wait->length_ns = goes_on ? wait->length_ns + ns : ns;
	wait->end_ns = span->end_ns;
	time->waits += !goes_on;
	time->longest_ns = max_u64(time->longest_ns, wait->length_ns);
	time->state_ns[span->state] += ns;
	if (state_is_runnable(span->state)) {
		time->runnable_ns += ns;
	} else {
		time->blocked_ns += ns;
		time->reason_ns[span->block->reason] += ns;
	}
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	struct stack_counts *counts = container_of(self, struct stack_counts, observer);
	struct open_wait *wait = vec_slot(&counts->waits, thread->index);

	wait->moved_on = false;
	wait->end_ns = NEVER; /* under a coarse clock, a slice can have no length */
}

struct stack_counts *stack_counts_new(struct model *model, u32 states)
{
	struct stack_counts *counts = NEW(struct stack_counts);

	counts->observer = (struct observer){ .span = on_span, .slice = on_slice };
	counts->model = model;
	counts->states = states;
	model_observe(model, &counts->observer);
	return counts;
}

void stack_counts_free(struct stack_counts *counts)
{
	if (!counts)
		return;
	map_free(&counts->sites);
	vec_free(&counts->waits);
	free(counts);
}

static void add_time(struct stack_time *sum, const struct stack_time *time)
{
	for (size_t i = 0; i < STATE_COUNT; i++)
		sum->state_ns[i] += time->state_ns[i];
	for (size_t i = 0; i < REASON_COUNT; i++)
		sum->reason_ns[i] += time->reason_ns[i];
	sum->blocked_ns += time->blocked_ns;
	sum->runnable_ns += time->runnable_ns;
	sum->waits += time->waits;
	sum->longest_ns = max_u64(sum->longest_ns, time->longest_ns);
}

enum reason stack_time_reason(const struct stack_time *time)
{
	enum reason most = REASON_UNKNOWN;

	for (enum reason reason = 0; reason < REASON_COUNT; reason++)
		if (time->reason_ns[reason] > time->reason_ns[most])
			most = reason;
	return most;
}

/* The scheduler itself, the ways into the kernel, and the code that starts threads. */
static const char *const usual_kernel_frames[] = {
	"__schedule",	"preempt_schedule*",   "schedule",	 "entry_SYS*", "do_syscall_*",
	"x64_sys_call", "*exit_to_user_mode*", "irqentry_exit*", "asm_*",      "el0*",
	"do_el0_svc*",	"invoke_syscall",      "ret_from_fork*", "kthread",    NULL,
};
static const char *const usual_user_frames[] = {
	"_start", "__libc_start_*", "start_thread", "*clone", "*clone3", "thread_start", NULL,
};

static bool is_among(const char *frame, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, frame, 0))
		patterns++;
	return *patterns != NULL;
}

/* Whether both are unnamed code of one file, such as "[dash+0x1f]" and "[dash+0x2e]". */
static bool same_unnamed(const char *a, const char *b)
{
	size_t length = strcspn(a, "]");
	const char *offset = strstr(a, "+0x");

	if (offset)
		length = (size_t)(offset - a);
	return a[0] == '[' && !strncmp(a, b, length) && (b[length] == '+' || b[length] == ']');
}

/* Of a run of unnamed frames, the first tells where it is, and the rest tell little. */
static void join_unnamed(struct map *pool, string_vec *frames)
{
	const char *more = map_intern(pool, STACK_ELLIPSIS), *previous = "";
	size_t kept = 0;

	for (size_t i = 0; i < frames->len; i++) {
		const char *frame = frames->at[i];

		if (!same_unnamed(previous, frame))
			frames->at[kept++] = frame;
		else if (frames->at[kept - 1] != more)
			frames->at[kept++] = more;
		previous = frame;
	}
	frames->len = kept;
}

/* Keeps one frame at least. Of the user's, only the outermost can go. */
static void drop_usual(struct stack_frames *frames)
{
	string_vec *kernel = &frames->kernel, *user = &frames->user;
	size_t kept = 0;

	/* In a stripped program, _start has no name. */
	if (user->len > 2 && !strcmp(user->at[user->len - 2], "__libc_start_main"))
		user->len--;
	while (user->len > 1 && is_among(user->at[user->len - 1], usual_user_frames))
		user->len--;
	for (size_t i = 0; i < kernel->len; i++)
		if (!is_among(kernel->at[i], usual_kernel_frames))
			kernel->at[kept++] = kernel->at[i];
	if (kept || user->len)
		kernel->len = kept;
}

/* The text may come from a file, so it is cleaned again. */
static void split_frames(struct map *pool, const char *text, struct stack_frames *frames)
{
	const size_t suffix = strlen(KERNEL_SUFFIX);

	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");

		bool is_kernel =
			length > suffix && !memcmp(text + length - suffix, KERNEL_SUFFIX, suffix);
		AUTO_FREE char *raw = xstrndup(text, is_kernel ? length - suffix : length);
		AUTO_FREE char *clean = text_clean(raw);

		if (length)
			vec_push(is_kernel ? &frames->kernel : &frames->user,
				 map_intern(pool, clean));
	}
}

void stack_shape_frames(struct map *pool, const char *text, const struct stack_shape *shape,
			struct stack_frames *frames)
{
	split_frames(pool, text, frames);
	if (!frames->kernel.len && !frames->user.len) {
		vec_push(&frames->user, map_intern(pool, "[no stack]"));
		return;
	}
	if (shape->frames == FRAMES_USER)
		frames->kernel.len = 0;
	if (shape->frames == FRAMES_KERNEL)
		frames->user.len = 0;
	if (shape->brief) {
		drop_usual(frames);
		join_unnamed(pool, &frames->user);
	}
	if (shape->depth && frames->user.len > shape->depth) {
		frames->user.len = shape->depth;
		if (strcmp(frames->user.at[shape->depth - 1], STACK_ELLIPSIS) != 0)
			vec_push(&frames->user, map_intern(pool, STACK_ELLIPSIS));
	}
	if (!frames->kernel.len && !frames->user.len)
		vec_push(&frames->user,
			 map_intern(pool, shape->frames == FRAMES_USER ? "[no user frames]"
								       : "[no kernel frames]"));
}

void stack_frames_free(struct stack_frames *frames)
{
	vec_free(&frames->kernel);
	vec_free(&frames->user);
}

void stack_frames_key(const struct stack_frames *frames, u64_vec *key)
{
	vec_push(key, frames->kernel.len);
	for (size_t i = 0; i < frames->kernel.len; i++)
		vec_push(key, (uintptr_t)frames->kernel.at[i]);
	for (size_t i = 0; i < frames->user.len; i++)
		vec_push(key, (uintptr_t)frames->user.at[i]);
}

struct builder {
	const struct model *model;
	const struct stack_shape *shape;
	struct stack_profile *profile;
	struct map shaped;  /* stack id -> struct stack_frames */
	struct map rows;    /* group and frames -> index + 1 */
	struct map members; /* row and thread */
};

static const struct stack_frames *frames_of(struct builder *builder, u32 stack)
{
	struct stack_frames *frames = map_slot(&builder->shaped, stack, sizeof(*frames));
	struct map *pool = &builder->profile->frames;

	if (frames->kernel.len || frames->user.len)
		return frames;
	if (stack == STACK_OF_NEW_THREAD)
		vec_push(&frames->user, map_intern(pool, "[new thread]"));
	else
		stack_shape_frames(pool, model_text(builder->model, TEXT_STACK, stack) ?: "",
				   builder->shape, frames);
	return frames;
}

static struct stack_row *row_of(struct builder *builder, const struct site *site)
{
	const struct stack_frames *frames = frames_of(builder, site->stack);
	enum group_by by = builder->shape->by == BY_AUTO ? BY_NAME : builder->shape->by;
	bool by_leader = builder->shape->by == BY_AUTO && site->thread->leader;
	const struct thread *named = by_leader ? site->thread->leader : site->thread;
	struct group_key group = group_key_of(named, by);
	AUTO_VEC u64_vec key = { 0 };

	vec_push(&key, group.words[0]);
	vec_push(&key, group.words[1]);
	stack_frames_key(frames, &key);

	size_t *place = map_slot_key(&builder->rows, key.at, key.len * sizeof(u64), sizeof(*place));

	if (!*place) {
		struct stack_row row = { .name = group_name_of(builder->model, named, by),
					 .thread = site->thread };

		for (size_t i = 0; i < frames->kernel.len; i++)
			vec_push(&row.kernel, frames->kernel.at[i]);
		for (size_t i = 0; i < frames->user.len; i++)
			vec_push(&row.user, frames->user.at[i]);
		vec_push(&builder->profile->rows, row);
		*place = builder->profile->rows.len;
	}

	struct stack_row *row = &builder->profile->rows.at[*place - 1];
	bool *counted = map_slot(&builder->members, (u64)*place << 32 | site->thread->index, 1);

	row->threads += !*counted;
	*counted = true;
	return row;
}

static int longest_first(const void *left, const void *right)
{
	const struct stack_row *a = left, *b = right;

	return COMPARE(stack_time_ns(&b->time), stack_time_ns(&a->time))
		       ?: COMPARE(a->thread->index, b->thread->index);
}

struct stack_profile stack_profile_of(const struct stack_counts *counts,
				      const struct stack_shape *shape)
{
	struct stack_profile profile = { .by = shape->by, .states = counts->states };
	struct builder builder = { .model = counts->model, .shape = shape, .profile = &profile };

	map_each(struct site, site, &counts->sites) {
		if (!site->thread->selected)
			continue;
		add_time(&row_of(&builder, site)->time, &site->time);
		add_time(&profile.total, &site->time);
	}
	vec_sort(&profile.rows, longest_first);
	map_each(struct stack_frames, frames, &builder.shaped)
		stack_frames_free(frames);
	map_free(&builder.shaped);
	map_free(&builder.rows);
	map_free(&builder.members);
	return profile;
}

void stack_profile_free(struct stack_profile *profile)
{
	vec_each(row, &profile->rows) {
		free(row->name);
		vec_free(&row->kernel);
		vec_free(&row->user);
	}
	vec_free(&profile->rows);
	map_free(&profile->frames);
}
