/* Splits a TEXT_STACK into frames, and leaves out those that were not asked for. */
#include <fnmatch.h>
#include <stdint.h>

#include "analysis/stacks.h"
#include "base/text.h"

/* The scheduler itself, the ways into the kernel, and the code that starts threads. */
static const char *const usual_kernel_frames[] = {
	"__schedule",	"preempt_schedule*",   "schedule",	 "entry_SYS*", "do_syscall_*",
	"x64_sys_call", "*exit_to_user_mode*", "irqentry_exit*", "asm_*",      "el0*",
	"do_el0_svc*",	"invoke_syscall",      "ret_from_fork*", "kthread",    NULL,
};
static const char *const usual_user_frames[] = {
	"_start", "__libc_start_*", "start_thread", "*clone", "*clone3", "thread_start", NULL,
};

struct frame_source frame_source_of(const char *frame)
{
	struct frame_source none = { .name_length = strlen(frame) }, source = none;
	const char *open = NULL, *colon = strrchr(frame, ':');
	char *end;

	for (const char *at = frame; colon && (at = strstr(at, " (")) && at < colon; at++)
		open = at;
	if (!open || !is_digit(colon[1]))
		return none;
	source.name_length = (size_t)(open - frame);
	source.file = open + strlen(" (");
	source.file_length = (size_t)(colon - source.file);
	source.line = strtoull(colon + 1, &end, 10);
	source.inlined = !strcmp(end, ", inlined)");
	return source.inlined || !strcmp(end, ")") ? source : none;
}

static bool is_among(const char *frame, const char *const *patterns)
{
	AUTO_FREE char *name = xstrndup(frame, frame_source_of(frame).name_length);

	while (*patterns && fnmatch(*patterns, name, 0))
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
	if (user->len > 2 &&
	    is_among(user->at[user->len - 2], (const char *[]){ "__libc_start_main", NULL }))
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
static void split_frames(struct map *pool, const char *text, bool lines,
			 struct stack_frames *frames)
{
	const size_t suffix = strlen(KERNEL_SUFFIX);

	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");

		bool is_kernel =
			length > suffix && !memcmp(text + length - suffix, KERNEL_SUFFIX, suffix);
		AUTO_FREE char *raw = xstrndup(text, is_kernel ? length - suffix : length);
		AUTO_FREE char *clean = text_clean(raw);
		struct frame_source source = frame_source_of(clean);

		if (!lines)
			clean[source.name_length] = '\0';
		if (length && (lines || !source.inlined))
			vec_push(is_kernel ? &frames->kernel : &frames->user,
				 map_intern(pool, clean));
	}
}

void stack_shape_frames(struct map *pool, const char *text, const struct stack_shape *shape,
			struct stack_frames *frames)
{
	split_frames(pool, text, shape->lines, frames);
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
