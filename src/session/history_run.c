#include "session/history_run.h"

#include "output/document.h"

struct run {
	struct session *session;
	const struct history_job *job;
	struct history_printer *printer; /* NULL if only the summary is wanted */
	struct history_totals totals;
};

static void deliver(void *context, const struct entry *entry)
{
	struct run *run = context;

	if (run->job->summarize)
		history_totals_add(&run->totals, entry);
	if (run->printer && (run->job->layout.kinds & BIT(entry->kind)))
		history_print(run->printer, entry);
}

static struct error *start(void *context)
{
	struct run *run = context;
	const struct history_config *config = run->job->config;
	struct history_layout layout = run->job->layout;

	TRY(moment_check(run->session->model, config->time_base));
	layout.time_base = config->time_base;
	layout.cpus = config->cpus;
	layout.stacks = config->stacks;
	layout.max_frames = config->max_frames;
	if (!config->summary_only)
		run->printer =
			history_printer_new(&run->session->out, run->session->model, &layout);
	return NULL;
}

static struct error *flush(void *context)
{
	const struct run *run = context;

	return output_flush(&run->session->out);
}

static void conclude(struct run *run)
{
	struct session *session = run->session;
	const struct history_job *job = run->job;
	struct model *model = session->model;
	bool in_text = session->out.format == FORMAT_TEXT;

	if (job->explain)
		job->explain(model);
	session_note_unmet(session);
	session_note_absent_cpus(session, &job->config->cpus);
	if (job->summarize && run->printer && in_text)
		fputc('\n', session->out.file);
	if (job->summarize)
		job->summarize(session, &run->totals);
	if (in_text)
		document_print_notes(&session->out, model);
	else
		session_print_notes(session);
}

struct error *history_run(struct session *session, const struct history_job *job)
{
	const struct history_config *config = job->config;
	struct run run = { session, job };
	bool shows_reasons =
		session->out.format != FORMAT_TEXT && (job->layout.kinds & BIT(ENTRY_SLICE));
	struct session_plan plan = { .want = WANT_EVENTS | (config->stacks ? WANT_STACKS : 0) |
					     (shows_reasons ? WANT_CAUSES : 0) };
	struct history_request request = {
		.kinds = job->layout.kinds | (job->summarize ? BIT(ENTRY_MOVE) : 0),
		.resumed = job->resumed,
		.cpus = config->cpus,
		.min_delay_ns = job->min_delay_ns,
		.deliver = deliver,
		.context = &run,
	};

	TRY(session_open(session, &plan));
	/* The rows show progress well enough, and a progress line would get among them. */
	session->quiet = !config->summary_only && session->out.is_terminal;

	struct history *history = history_new(session->model, &request);
	struct error *error = session_run(
		session,
		&(struct session_hooks){ .context = &run, .started = start, .pumped = flush });

	if (!error)
		conclude(&run);
	history_printer_free(run.printer);
	history_totals_free(&run.totals);
	history_free(history);
	return error;
}
