/* An explanation as JSON and CSV. */
#include "output/findings.h"
#include "output/objects.h"
#include "output/stat.h"
#include "views/explain/report.h"

static bool can_give(const struct model *model, const struct subject_lists *lists,
		     enum explain_section section)
{
	static const u32 needs[] = { [WAITED_BEHIND] = FEATURE_SWITCHES,
				     [WOKEN_BY] = FEATURE_WAKERS,
				     [INTERRUPTED_BY] = FEATURE_IRQS,
				     [WAITED_FOR] = FEATURE_OBJECTS };

	return section == CRITICAL_PATH
		       ? lists->followed
		       : section == BLOCKED_ON || (model->info->features & needs[section]);
}

static void write_section(struct entry_writer *writer, const struct subject_lists *lists)
{
	const struct breakdown *const breakdowns[] = { [WAITED_BEHIND] = &lists->behind,
						       [WOKEN_BY] = &lists->wakers,
						       [INTERRUPTED_BY] = &lists->interrupts };
	enum explain_section section = writer->entry.section;

	if (section == BLOCKED_ON) {
		entries_write_reasons(writer, &lists->reasons, lists->estimated);
	} else if (section == WAITED_FOR) {
		entries_write_objects(writer, &lists->objects);
	} else if (section == CRITICAL_PATH) {
		AUTO_BREAKDOWN struct breakdown whole = path_whole(&lists->path);

		entries_write_breakdown(writer, &whole);
	} else {
		entries_write_breakdown(writer, breakdowns[section]);
	}
}

static struct json_object *stalls_json(const struct model *model, const stall_vec *stalls)
{
	struct json_object *array =
		model->info->features & FEATURE_SWITCHES ? json_object_new_array() : NULL;

	vec_each(stall, stalls) {
		struct json_object *object = json_object_new_object();

		stall_add_json(object, model, *stall);
		json_object_array_add(array, object);
	}
	return array;
}

/* The finding that the subject pays in, or else what it mostly does, with no cause given. */
static char *verdict_of(const struct explanation *explanation, const struct subject *subject,
			const struct subject_lists *lists)
{
	u64 half_ns = totals_wall_ns(&subject->totals) / 2;
	strbuf text = { 0 };

	if (subject->finding)
		return finding_text(&explanation->findings, subject->finding);
	if (subject->totals.state_ns[STATE_RUNNING] > half_ns)
		return xstrdup("Mostly running.");
	if (subject->idle_ns > half_ns)
		return xstrdup("Mostly idle: asleep, or waiting for work.");
	if (!lists->objects.len || lists->objects.at[0].time_ns <= half_ns ||
	    !lists->objects.at[0].reason)
		return NULL;
	strbuf_printf(&text, "Mostly waiting for ");
	say_waited_for(&text, explanation->model, lists->objects.at);
	strbuf_printf(&text, ".");
	return text.at;
}

static struct json_object *subject_json(struct explanation *explanation, const struct table *table,
					const struct subject *subject)
{
	const struct model *model = explanation->model;
	struct json_object *object = table_json_row(table, subject->row);
	CLEANUP(subject_lists_free)
	struct subject_lists lists = subject_lists_of(explanation, subject, FOLLOW_ALL);
	AUTO_FREE char *verdict = verdict_of(explanation, subject, &lists);

	json_add_count(object, "idle_ns",
		       model->info->features & FEATURE_OBJECTS ? subject->idle_ns : UNKNOWN_NS);
	json_add_string(object, "verdict", verdict);
	for (enum explain_section section = WAITED_BEHIND; section <= WAITED_FOR; section++) {
		struct entry_writer writer = { 0 };

		if (can_give(model, &lists, section)) {
			writer = entry_writer_json(model, section);
			write_section(&writer, &lists);
		}
		json_object_object_add(object, explain_section_keys[section], writer.array);
	}
	json_object_object_add(object, "blocked_on_estimated",
			       json_object_new_boolean(lists.estimated));
	json_object_object_add(object, "worst_waits", stalls_json(model, &lists.waits));
	json_object_object_add(object, "longest_blocks", stalls_json(model, &lists.blocks));
	return object;
}

static struct json_object *root_json(const struct explanation *explanation)
{
	struct owner root = owner_of_thread(explanation->root);
	struct json_object *object = thread_json(&root);

	json_object_object_add(object, "parts",
			       critical_path_json(explanation->model, &explanation->path));
	json_object_object_add(object, "functions",
			       hotspots_json(explanation->model, &explanation->bottleneck.samples));
	return object;
}

static struct json_object *bottleneck_json(const struct explanation *explanation)
{
	struct breakdown_item who = explanation->bottleneck.who;
	AUTO_VEC strbuf text = { 0 };

	if (!who.time_ns)
		return NULL;
	who.owner.tag = explanation->bottleneck.doing[0].owner.tag;

	struct json_object *object = entry_json(explanation->model, CRITICAL_PATH, &who);

	say_bottleneck(&text, explanation);
	json_add_string(object, "text", text.at);
	return object;
}

static const struct summary *rows_of(const struct explanation *explanation)
{
	return explanation->groups ? explanation->groups : explanation->threads;
}

static void note_unfollowed(const struct explanation *explanation)
{
	if (!explanation->steps_left)
		model_note(explanation->model,
			   "There are too many wakeups to follow those of every "
			   "thread; choose one with --path TID.");
}

void explain_print_json(const struct output *out, struct explanation *explanation)
{
	struct json_document document =
		json_document_begin_without_notes(out, explanation->threads);
	struct table table = stat_table(rows_of(explanation), FORMAT_JSON);

	json_document_findings(&document, &explanation->findings);
	json_document_member(&document, "bottleneck", bottleneck_json(explanation));
	json_document_member(&document, "critical_path",
			     explanation->root ? root_json(explanation) : NULL);
	json_document_begin_array(&document, explanation->groups ? "groups" : "threads");
	vec_each(subject, &explanation->subjects)
		json_document_item(&document, subject_json(explanation, &table, subject));
	json_document_end_array(&document);
	note_unfollowed(explanation);
	json_document_notes(&document, explanation->model);
	json_document_end(&document);
}

void explain_print_csv(const struct output *out, struct explanation *explanation)
{
	struct entry_writer writer =
		entry_writer_csv(out, stat_identity_table(rows_of(explanation), FORMAT_CSV));

	vec_each(subject, &explanation->subjects) {
		CLEANUP(subject_lists_free)
		struct subject_lists lists = subject_lists_of(explanation, subject, FOLLOW_ALL);

		for (enum explain_section section = WAITED_BEHIND; section <= WAITED_FOR;
		     section++) {
			writer.entry = (struct explain_entry){ *subject->row, explanation->model,
							       section };
			if (can_give(explanation->model, &lists, section))
				write_section(&writer, &lists);
		}
	}
	note_unfollowed(explanation);
}
