#include "analysis/samples.h"

#include "base/text.h"

enum { MAX_SAMPLES = 1 << 20, FIRST_TRIM_AT = 1 << 12 };

struct thread_samples {
	VEC(struct logged_sample) kept;
	u32 seen;
};

struct sample_log {
	struct observer observer;
	const struct model *model;
	u64 keep_ns;
	VEC(struct thread_samples) threads; /* by index */
	size_t count;
	size_t trim_at;
	u32 stride; /* a power of two */
};

static void trim(struct sample_log *log)
{
	u64 from_ns = sub_or_zero(log->model->now_ns, log->keep_ns);

	log->count = 0;
	vec_each(thread, &log->threads) {
		size_t count = 0;

		vec_each(sample, &thread->kept)
			if (sample->time_ns >= from_ns && sample->number % log->stride == 0)
				thread->kept.at[count++] = *sample;
		log->count += thread->kept.len = count;
		if (!count)
			vec_free(&thread->kept);
	}
	log->trim_at = max_u64(FIRST_TRIM_AT, 2 * log->count);
}

static void on_event(struct observer *self, const struct event *event)
{
	struct sample_log *log = container_of(self, struct sample_log, observer);
	const struct thread *thread = stack_sampled_thread(log->model, event);

	if (!thread)
		return;

	struct thread_samples *samples = vec_slot(&log->threads, thread->index);

	if (++samples->seen % log->stride)
		return;
	vec_push(&samples->kept,
		 (struct logged_sample){ event->time_ns, event->profile.stack, samples->seen });
	if (++log->count < log->trim_at)
		return;
	if (log->count >= MAX_SAMPLES)
		log->stride *= 2;
	trim(log);
}

static void on_forget(struct observer *self, struct thread *thread)
{
	struct sample_log *log = container_of(self, struct sample_log, observer);
	struct thread_samples *samples = vec_slot(&log->threads, thread->index);

	log->count -= samples->kept.len;
	vec_free(&samples->kept);
	*samples = (struct thread_samples){ 0 };
}

struct sample_log *sample_log_new(struct model *model, u64 keep_ns)
{
	struct sample_log *log = NEW(struct sample_log);

	*log = (struct sample_log){ .observer = { .event = on_event, .forget = on_forget },
				    .model = model,
				    .keep_ns = keep_ns,
				    .trim_at = FIRST_TRIM_AT,
				    .stride = 1 };
	model_observe(model, &log->observer);
	return log;
}

void sample_log_free(struct sample_log *log)
{
	if (!log)
		return;
	vec_each(thread, &log->threads)
		vec_free(&thread->kept);
	vec_free(&log->threads);
	free(log);
}

const struct logged_sample *sample_log_of(const struct sample_log *log, const struct thread *thread,
					  size_t *count)
{
	*count = thread->index < log->threads.len ? log->threads.at[thread->index].kept.len : 0;
	return *count ? log->threads.at[thread->index].kept.at : NULL;
}

void sample_set_add(struct sample_set *set, const struct sample_log *log,
		    const struct thread *thread, u64 from_ns, u64 to_ns)
{
	size_t count, low = 0;
	const struct logged_sample *samples = sample_log_of(log, thread, &count);

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (samples[middle].time_ns < from_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && samples[low].time_ns < to_ns; low++, set->count++)
		++*(u64 *)map_slot(&set->stacks, samples[low].stack, sizeof(u64));
}

void sample_set_free(struct sample_set *set)
{
	map_free(&set->stacks);
	set->count = 0;
}

/* Stacks with different ids may look the same. `places` maps frames to an index, plus 1. */
static void add_stack(struct hotspots *hot, struct map *places, const char *text, u64 count)
{
	struct hot_stack stack = { 0 };
	AUTO_VEC u64_vec key = { 0 };

	stack_shape_frames(&hot->names, text, &(struct stack_shape){ .brief = true },
			   &stack.frames);
	stack_frames_key(&stack.frames, &key);

	size_t *place = map_slot_key(places, key.at, key.len * sizeof(u64), sizeof(*place));

	if (*place) {
		stack_frames_free(&stack.frames);
	} else {
		vec_push(&hot->stacks, stack);
		*place = hot->stacks.len;
	}
	hot->stacks.at[*place - 1].count += count;
}

struct function_count {
	struct hot_function function;
	const struct hot_stack *last; /* so that a recursive function counts once */
};

static void count_functions(struct hotspots *hot)
{
	AUTO_MAP struct map counts = { 0 };

	vec_each(stack, &hot->stacks) {
		const struct stack_frames *all = &stack->frames;
		const string_vec *frames = all->user.len ? &all->user : &all->kernel;

		for (size_t i = 0; i < frames->len; i++) {
			struct function_count *count =
				map_slot(&counts, (size_t)frames->at[i], sizeof(*count));

			count->function.name = frames->at[i];
			count->function.self += i ? 0 : stack->count;
			count->function.in_kernel += i || !all->kernel.len ? 0 : stack->count;
			count->function.total += count->last == stack ? 0 : stack->count;
			count->last = stack;
		}
	}
	map_each(struct function_count, count, &counts)
		if (strcmp(count->function.name, STACK_ELLIPSIS) != 0)
			vec_push(&hot->functions, count->function);
}

/* The user frame that `depth` others call, or NULL. */
static const char *frame_at(const struct hot_stack *stack, size_t depth)
{
	const string_vec *user = &stack->frames.user;

	return depth < user->len ? user->at[user->len - 1 - depth] : NULL;
}

/* Of the stacks that are still on the path, the frame that has most of all samples, or NULL. */
static const char *majority_at(struct hotspots *hot, const byte_vec *left, size_t depth)
{
	AUTO_MAP struct map counts = { 0 };
	const char *found = NULL;

	for (size_t i = 0; i < hot->stacks.len; i++) {
		const char *frame = left->at[i] ? NULL : frame_at(&hot->stacks.at[i], depth);
		u64 *count = frame ? map_slot(&counts, (size_t)frame, sizeof(*count)) : NULL;

		if (count && (*count += hot->stacks.at[i].count) > hot->count / 2) {
			found = frame;
			hot->path_count = *count;
		}
	}
	return found;
}

static void find_path(struct hotspots *hot)
{
	AUTO_VEC byte_vec left = { 0 }; /* by stack: whether it has left the path */
	AUTO_VEC string_vec calls = { 0 };

	vec_slot(&left, hot->stacks.len);
	for (const char *frame; (frame = majority_at(hot, &left, calls.len));) {
		for (size_t i = 0; i < hot->stacks.len; i++)
			left.at[i] |= frame_at(&hot->stacks.at[i], calls.len) != frame;
		vec_push(&calls, frame);
	}
	for (size_t i = calls.len; i--;)
		if (hot->path.len || strcmp(calls.at[i], STACK_ELLIPSIS) != 0)
			vec_push(&hot->path, calls.at[i]);
}

static int busiest_function_first(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

static int busiest_stack_first(const void *left, const void *right)
{
	const struct hot_stack *a = left, *b = right;

	return COMPARE(b->count, a->count);
}

struct hotspots hotspots_of(const struct model *model, const struct sample_set *set)
{
	struct hotspots hot = { .count = set->count };
	AUTO_MAP struct map places = { 0 };

	map_each(u64, count, &set->stacks) {
		u64 stack;

		memcpy(&stack, map_key(count), sizeof(stack));
		add_stack(&hot, &places, model_text(model, TEXT_STACK, stack) ?: "", *count);
	}
	vec_sort(&hot.stacks, busiest_stack_first);
	count_functions(&hot);
	vec_sort(&hot.functions, busiest_function_first);
	find_path(&hot);
	return hot;
}

void hotspots_free(struct hotspots *hotspots)
{
	vec_each(stack, &hotspots->stacks)
		stack_frames_free(&stack->frames);
	vec_free(&hotspots->stacks);
	vec_free(&hotspots->functions);
	vec_free(&hotspots->path);
	map_free(&hotspots->names);
}
