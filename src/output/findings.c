/* Findings as text and JSON, with the code that is involved. */
#include "output/findings.h"

#include "model/names.h"
#include "output/objects.h"
#include "output/phrases.h"

enum { SHOWN_FRAMES = 4, SHOWN_FUNCTIONS = 3, LISTED_FUNCTIONS = 10 };

static bool is_among(const struct hotspots *hotspots, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (hotspots->functions.at[i].name == name)
			return true;
	return false;
}

void say_hotspots(strbuf *text, const struct model *model, const struct sample_set *samples)
{
	CLEANUP(hotspots_free) struct hotspots hotspots = hotspots_of(model, samples);
	AUTO_VEC string_vec callers = { 0 };
	AUTO_VEC strbuf chain = { 0 };
	size_t shown = 0;

	if (!hotspots.count)
		return;
	for (; shown < min_u64(hotspots.functions.len, SHOWN_FUNCTIONS); shown++) {
		const struct hot_function *function = &hotspots.functions.at[shown];

		if (shown && (!function->self || function->self < hotspots.count / 20))
			break;
		strbuf_printf(text, "%s", shown ? ", " : "");
		say_function(text, function->name);
		if (hotspots.count >= SAMPLES_FOR_A_SHARE)
			strbuf_printf(text, " (%.0f%%)",
				      100.0 * (double)function->self / (double)hotspots.count);
	}
	vec_each(caller, &hotspots.path)
		if (callers.len || !is_among(&hotspots, shown, *caller))
			vec_push(&callers, *caller);
	say_frames(&chain, &callers, SHOWN_FRAMES);
	if (chain.len)
		strbuf_printf(text, ", under %s", chain.at);
	strbuf_printf(text, "; %s", text_count(hotspots.count, "sample").s);
}

static void add_function(struct json_object *array, const struct hot_function *function)
{
	struct json_object *object = json_object_new_object();

	json_add_string(object, "name", function->name);
	json_add_count(object, "self_samples", function->self);
	json_add_count(object, "total_samples", function->total);
	json_object_array_add(array, object);
}

struct json_object *hotspots_json(const struct model *model, const struct sample_set *samples)
{
	CLEANUP(hotspots_free) struct hotspots hotspots = hotspots_of(model, samples);
	struct json_object *array = hotspots.count ? json_object_new_array() : NULL;

	vec_each(function, &hotspots.functions)
		if ((function->self && function - hotspots.functions.at < LISTED_FUNCTIONS) ||
		    function->total > hotspots.count / 2)
			add_function(array, function);
	return array;
}

struct json_object *stack_json(const struct model *model, u32 stack)
{
	AUTO_MAP struct map pool = { 0 };
	AUTO_VEC string_vec frames =
		caller_frames(&pool, stack ? model_text(model, TEXT_STACK, stack) : NULL);
	struct json_object *array = frames.len ? json_object_new_array() : NULL;

	vec_each(frame, &frames)
		json_object_array_add(array, json_object_new_string(*frame));
	return array;
}

struct json_object *thread_json(const struct owner *owner)
{
	struct json_object *object =
		owner && owner->kind == OWNER_THREAD ? json_object_new_object() : NULL;

	if (!object)
		return NULL;
	json_add_count(object, "pid", owner->pid ? owner->pid : UNKNOWN_NS);
	json_add_count(object, "tid", owner->tid);
	json_add_string(object, "comm", text_comm(owner->comm).s);
	return object;
}

static const char *doing_of(const struct finding *finding)
{
	struct activity activity = activity_of_tag(finding->root.owner.tag);

	if (finding_culprit(finding) != &finding->root.owner)
		return NULL;
	return activity.reason ? reason_name(activity.reason) : state_name(activity.state);
}

struct json_object *finding_json(const struct findings *findings, const struct finding *finding)
{
	struct json_object *object = json_object_new_object(), *tids = json_object_new_array();
	AUTO_FREE char *text = finding_text(findings, finding);
	AUTO_FREE char *name = finding_object(findings, finding);
	AUTO_FREE char *next = finding_next(findings, finding);

	vec_each(victim, &finding->victims)
		json_object_array_add(tids, json_object_new_uint64(victim->thread->tid));
	json_add_string(object, "kind", finding_kind_name(finding->kind));
	json_add_string(object, "text", text);
	json_add_count(object, "time_ns",
		       finding->kind == FINDING_MIGRATIONS ? UNKNOWN_NS : finding->time_ns);
	json_object_object_add(object, "tids", tids);
	json_object_object_add(object, "culprit", thread_json(finding_culprit(finding)));
	json_add_string(object, "doing", doing_of(finding));
	json_add_string(object, "object", name);
	json_object_object_add(object, "stack", stack_json(findings->model, finding->what.stack));
	json_object_object_add(object, "culprit_stack",
			       stack_json(findings->model, finding->root_stack));
	json_object_object_add(object, "functions",
			       hotspots_json(findings->model, &finding->samples));
	json_add_string(object, "next", next);
	return object;
}

void json_document_findings(struct json_document *document, const struct findings *findings)
{
	json_document_begin_array(document, "findings");
	vec_each(finding, findings)
		json_document_item(document, finding_json(findings, finding));
	json_document_end_array(document);
}

void findings_print_briefly(const struct output *out, const struct findings *findings)
{
	if (findings->len)
		fputc('\n', out->file);
	vec_each(finding, findings) {
		AUTO_FREE char *text = finding_text(findings, finding);

		output_paragraph(out, findings->len > 1 ? "- " : "", text);
	}
}

static void print_detail(const struct output *out, const char *title, const char *text)
{
	if (text && text[0])
		output_paragraph(out, text_label("     %-13s ", title).s, text);
}

static void print_frames(const struct output *out, const char *title, const char *frames)
{
	AUTO_MAP struct map pool = { 0 };
	AUTO_VEC string_vec callers = caller_frames(&pool, frames);
	AUTO_VEC strbuf text = { 0 };

	say_frames(&text, &callers, SHOWN_FRAMES);
	print_detail(out, title, text.at);
}

/* Without -g there is still the stack of one wait for the object. */
static const char *waiting_frames(const struct model *model, u32 stack, u64 object)
{
	return stack ? model_text(model, TEXT_STACK, stack)
		     : model_text(model, TEXT_OBJECT_SITE, object);
}

static void print_code(const struct output *out, const struct model *model,
		       const struct finding *finding)
{
	AUTO_VEC strbuf functions = { 0 };
	bool released = finding->root_stack == finding->what.waker_stack;

	vec_each(link, &finding->cycle)
		print_frames(out, text_label("%u at", link->thread->tid).s,
			     waiting_frames(model, link->stack, link->object));
	if (finding->what.kind != BLOCK_SAFEPOINT && finding->what.kind != BLOCK_GIL)
		print_frames(out, "Waiting at",
			     waiting_frames(model, finding->what.stack, finding->what.object));
	say_hotspots(&functions, model, &finding->samples);
	print_detail(out, "Running in", functions.at);
	if (finding->root_stack && !(released && functions.len) && finding->what.kind != BLOCK_GIL)
		print_frames(out, released ? "Released at" : "Blocked at",
			     model_text(model, TEXT_STACK, finding->root_stack));
}

void findings_print(const struct output *out, const struct findings *findings)
{
	vec_each(finding, findings) {
		AUTO_FREE char *text = finding_text(findings, finding);
		AUTO_FREE char *next = finding_next(findings, finding);

		fputs(output_style(out, STYLE_BOLD), out->file);
		output_paragraph(out, text_label("%td. ", finding - findings->at + 1).s, text);
		fputs(output_style(out, STYLE_PLAIN), out->file);
		print_code(out, findings->model, finding);
		print_detail(out, "Next", next);
	}
}
