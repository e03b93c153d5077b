#include <string.h>

#include "base/file.h"
#include "model/names.h"
#include "session/session.h"
#include "views/stacks/print.h"

enum { USUAL_TOP = 8, USUAL_DEPTH = 12 };

#define RUNNABLE_STATES (BIT(STATE_SLEEP) - BIT(STATE_WAKEUP))
#define BLOCKED_STATES (BIT(STATE_COUNT) - BIT(STATE_SLEEP))

struct config {
	string_vec states;
	int frames;
	u64 depth; /* NEVER if not given */
	bool folded;
	const char *svg;
};

static const char *const frame_choices[] = { "all", "user", "kernel", NULL };

static const struct option_spec options[] = {
	{ "state", 0, OPTION_STRINGS, offsetof(struct config, states), "STATE[,..]",
	  "count only these: blocked, runnable, or kinds of them" },
	{ "frames", 0, OPTION_CHOICE, offsetof(struct config, frames), "WHICH",
	  "the frames to keep", frame_choices },
	{ "max-stack", 0, OPTION_COUNT, offsetof(struct config, depth), "N",
	  "keep the innermost N user frames (default 12 in text; 0 is all)" },
	{ "folded", 0, OPTION_FLAG, offsetof(struct config, folded), NULL,
	  "print one line per stack, with microseconds" },
	{ "svg", 0, OPTION_STRING, offsetof(struct config, svg), "FILE",
	  "also write an interactive flame graph" },
	{ NULL },
};

static u32 states_named(const char *word)
{
	if (!strcmp(word, "runnable"))
		return RUNNABLE_STATES;
	if (!strcmp(word, "blocked"))
		return BLOCKED_STATES;
	for (enum state state = STATE_WAKEUP; state < STATE_COUNT; state++)
		if (!strcmp(word, state_name(state)))
			return BIT(state);
	return 0;
}

static struct error *parse_states(const string_vec *lists, u32 *states)
{
	*states = lists->len ? 0 : RUNNABLE_STATES | BLOCKED_STATES;
	for (size_t i = 0; i < lists->len; i++) {
		AUTO_FREE char *copy = xstrdup(lists->at[i]);

		for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
			if (!states_named(word))
				return error_usage("--state: '%s' is no state; use blocked (sleep, "
						   "uninterruptible, iowait, stopped) or runnable "
						   "(wakeup, preempted, throttled)",
						   word);
			*states |= states_named(word);
		}
	}
	return NULL;
}

/* A kind that the source cannot tell would show as no time at all. */
static struct error *check_source(const struct session *session, u32 states)
{
	const struct source_info *info = &session->source->info;

	if (!(info->features & FEATURE_STACKS) && session->settings->input)
		return error_new("%s holds no stacks; make it with `schedwhy record --stacks` or "
				 "`perf sched record -g`",
				 session->settings->input);
	if (!(info->features & FEATURE_STACKS))
		return live_lacks(session->source, "take stacks");
	for (enum state state = 0; state < STATE_COUNT; state++) {
		enum state whole = state_is_blocked(state) ? STATE_BLOCKED : STATE_RUNNABLE;

		if ((states & BIT(state)) && !(states & BIT(whole)) &&
		    !(known_states(info->features) & BIT(state)))
			return error_new("this source cannot tell %s time apart; use --state %s",
					 state_name(state), state_name(whole));
	}
	return NULL;
}

static bool names_svg(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && !strcasecmp(dot, ".svg");
}

static struct error *open_svg(const struct settings *settings, const char *path, int *fd)
{
	if (file_is_same(path, settings->input) || file_is_same(path, settings->output))
		return error_usage("--svg would overwrite %s; choose another file", path);
	return file_open_output(path, 0666, fd);
}

/* Writes the flame graph to --svg, or without that descriptor to the output. */
static struct error *draw(const struct session *session, int fd, const char *path,
			  const struct summary *threads, const struct stack_profile *profile)
{
	const struct model *model = threads->model;
	AUTO_FREE char *subject = text_clean(model->info->title ?: "schedwhy");
	AUTO_FREE char *title =
		xasprintf("Off-CPU time: %.*s", (int)text_fit(subject, 44), subject);
	AUTO_FREE char *about = xasprintf("%s; %s over %s.", stacks_totals(profile).s,
					  text_count(threads->threads, "thread").s,
					  text_time(threads->window_ns).s);
	struct flame_caption caption = { title, about, model->notes.at, model->notes.len };
	struct flame *graph = flame_new();
	struct error *error = NULL;

	flame_add(graph, profile);
	if (fd < 0)
		flame_print(graph, session->out.file, &caption);
	else
		error = flame_write(graph, fd, path, &caption);
	flame_free(graph);
	return error;
}

static struct error *report(struct session *session, const struct config *config,
			    const struct stack_counts *counts, int svg_fd)
{
	const struct output *out = &session->out;
	bool plain = out->format == FORMAT_TEXT && !config->folded;
	bool is_svg = plain && names_svg(session->settings->output);
	AUTO_SUMMARY struct summary *threads = summary_of_threads(session->model);
	struct stack_shape shape = { .by = session->settings->by,
				     .frames = config->frames,
				     .depth = config->depth == NEVER ? 0 : config->depth };
	CLEANUP(stack_profile_free) struct stack_profile whole = stack_profile_of(counts, &shape);

	if (is_svg) {
		TRY(draw(session, -1, NULL, threads, &whole));
	} else if (plain) {
		shape.depth = config->depth == NEVER ? USUAL_DEPTH : config->depth;
		shape.brief = shape.depth > 0;

		CLEANUP(stack_profile_free)
		struct stack_profile brief = stack_profile_of(counts, &shape);

		stacks_print(out, threads, &brief, session_top(session, USUAL_TOP));
	} else if (config->folded) {
		stacks_print_folded(out->file, &whole);
	} else {
		stacks_print(out, threads, &whole, 0);
	}
	if (config->folded || out->format == FORMAT_CSV)
		session_print_notes(session);
	return svg_fd < 0 ? NULL : draw(session, svg_fd, config->svg, threads, &whole);
}

static struct error *check_outputs(const struct settings *settings, const struct config *config)
{
	if (config->folded && (settings->json || settings->csv))
		return error_usage("--folded is a format of its own; leave out --json and --csv");
	if (config->svg && config->svg[0] == '-')
		return error_usage("--svg takes the name of a file, not '%s'", config->svg);
	return NULL;
}

static struct error *run(struct session *session, const void *data)
{
	const struct config *config = data;
	AUTO_CLOSE int svg_fd = -1;
	u32 states;

	TRY(parse_states(&config->states, &states));
	TRY(check_outputs(session->settings, config));
	TRY(session_open(session, &(struct session_plan){ .want = WANT_EVENTS | WANT_STACKS }));
	TRY(check_source(session, states));
	if (config->svg)
		TRY(open_svg(session->settings, config->svg, &svg_fd));

	struct stack_counts *counts = stack_counts_new(session->model, states);
	struct error *error = session_run(session, NULL);

	if (!error)
		error = report(session, config, counts, svg_fd);
	stack_counts_free(counts);
	return error;
}

const struct view view_stacks = {
	.name = "stacks",
	.question = "Where in the code did it wait?",
	.about = "Ranks the kernel and user stacks at which threads were off the CPU, by time.\n"
		 "Programs need no frame pointers. Live tracing needs root; a file must come from\n"
		 "`schedwhy record --stacks` or `perf sched record -g`.",
	.examples =
		"  sudo schedwhy stacks -p 1234 -d 10                a process, for ten seconds\n"
		"  sudo schedwhy stacks -a --state iowait            where anything waits for I/O\n"
		"  sudo schedwhy stacks --svg waits.svg -- make -j8  with a flame graph\n",
	.takes = TAKES_SOURCE | TAKES_TABLE | TAKES_BY | TAKES_TOP,
	.options = options,
	.defaults = &(const struct config){ .depth = NEVER },
	.config_size = sizeof(struct config),
	.run = run,
};
