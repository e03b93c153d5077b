/* Notes on what the user asked for and the source did not give. */
#include "base/text.h"
#include "session/clip.h"
#include "session/private.h"

static void note_empty_selection(struct session *session)
{
	const struct settings *settings = session->settings;
	struct model *model = session->model;
	AUTO_VEC strbuf names = { 0 };
	bool fleeting = false;

	clip_note_empty(model, settings->from);
	model_each_thread(thread, model) {
		if (thread->selected &&
		    (settings->input || !thread->ended || totals_wall_ns(&thread->totals)))
			return;
		fleeting |= thread->selected;
	}
	/* Repeated reports free the threads that have ended. */
	if (session->interval_ns && model->threads.len && !settings->input)
		return;
	vec_each(name, &settings->selection.names)
		strbuf_printf(&names, "%s'%s'", names.len ? " or " : "", name->pattern);
	vec_each(name, &settings->selection.only)
		strbuf_printf(&names, "%s'%s'",
			      name > settings->selection.only.at ? " or "
			      : names.len			 ? " and --only "
								 : "--only ",
			      name->pattern);
	if (fleeting)
		model_note(model, "What was selected ended before it could be measured.");
	else if (names.len)
		model_note(model,
			   "No thread or process name matched %s. A pattern must match the whole "
			   "name, which is at most 15 bytes: try * around it.",
			   names.at);
	else if (selection_narrows(&settings->selection))
		model_note(model, "No thread matched the selection.");
}

void session_note_omitted(const struct session *session, size_t descendants)
{
	if (descendants && session->model)
		model_note(session->model,
			   "-p left out %s that had already started; --tree includes %s.",
			   text_count(descendants, "descendant").s,
			   descendants == 1 ? "it" : "them");
}

static void note_tree_in_file(const struct session *session)
{
	const struct selection *selection = &session->settings->selection;
	struct model *model = session->model;
	size_t descendants = 0;
	bool knows_parents = false;

	if (!selection->tree && !selection_omits_tree(selection))
		return;
	model_each_thread(thread, model) {
		knows_parents |= model_text(model, TEXT_PARENT, thread->tid) != NULL;
		descendants += thread->traced && thread->leader == thread &&
			       !(thread->matches & MATCH_PROCESS) && model_descends(model, thread);
	}
	if (!selection->tree)
		session_note_omitted(session, descendants);
	else if (!knows_parents && !model->info->command_pid)
		model_note(model, "This trace does not give the parents of processes that started "
				  "before it, so --tree added none of them. Name them with -p.");
}

void session_note_selection(struct session *session)
{
	if (session->settings->input)
		note_tree_in_file(session);
	if (!session->private->plan.endless)
		note_empty_selection(session);
}

void session_note_unmet(const struct session *session)
{
	static const struct {
		u32 want;
		u32 features;
		const char *name;
	} extras[] = { { WANT_IRQS, FEATURE_IRQS, "interrupt events" },
		       { WANT_STACKS, FEATURE_STACKS, "stacks" } };

	for (size_t i = 0; i < ARRAY_SIZE(extras); i++)
		if ((session->private->plan.want & extras[i].want) &&
		    !(session->model->info->features & extras[i].features))
			model_note(session->model,
				   "This source has no %s; they need the BPF backend, or a trace "
				   "that was recorded with them.",
				   extras[i].name);
}

void session_print_notes(const struct session *session)
{
	fflush(session->out.file);
	if (session->model)
		vec_each(note, &session->model->notes)
			fprintf(stderr, "schedwhy: note: %s\n", *note);
}

void session_note_absent_cpus(const struct session *session, const u32_vec *cpus)
{
	struct model *model = session->model;

	for (size_t i = 0; i < cpus->len; i++) {
		if (cpus->at[i] >= model->cpus.len) {
			model_note(model, "The trace has no CPU %u.", cpus->at[i]);
			return;
		}
	}
}
