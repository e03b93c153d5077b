#include "views/timeline/texts.h"

#include <string.h>

#include "model/names.h"

/* An object whose keys are ids. */
struct text_table {
	struct json_object *json;
	struct map defined;
};

enum { SITES, STACKS, IRQS, SOFTIRQS, SAMPLES, SPANS, TABLE_COUNT };

struct page_texts {
	const struct model *model;
	struct text_table tables[TABLE_COUNT];
	struct json_object *functions;
	struct map function_numbers; /* by name: its place in `functions`, plus 1 */
};

struct json_object *json_clean_string(const char *bytes)
{
	AUTO_FREE char *text = bytes ? text_clean(bytes) : NULL;

	return text ? json_object_new_string(text) : NULL;
}

static bool is_new(struct text_table *table, u32 id)
{
	return !map_find(&table->defined, id);
}

static void define(struct text_table *table, u32 id, struct json_object *value)
{
	map_slot(&table->defined, id, 1);
	json_object_object_add(table->json, text_label("%u", id).s, value);
}

/* Each frame is cleaned by itself, so that the line breaks between them stay. */
static void mention_stack(struct page_texts *texts, u32 id)
{
	const char *stack = id ? model_text(texts->model, TEXT_STACK, id) : NULL;

	if (!stack || !is_new(&texts->tables[STACKS], id))
		return;

	struct json_object *frames = json_object_new_array();
	AUTO_FREE char *copy = xstrdup(stack);

	for (char *rest = copy, *frame; (frame = strsep(&rest, "\n"));)
		if (*frame)
			json_object_array_add(frames, json_clean_string(frame));
	define(&texts->tables[STACKS], id, frames);
}

static void mention_site(struct page_texts *texts, const struct timeline *timeline, u32 number)
{
	if (!number || !is_new(&texts->tables[SITES], number))
		return;

	const struct wait_site *site = &timeline->sites.all.at[number];
	struct json_object *json = json_object_new_object();
	AUTO_FREE char *object = wait_site_object(timeline->evidence, site);

	mention_stack(texts, site->stack);
	json_add_count(json, "stack", site->stack);
	if (object)
		json_add_string(json, "object", object);
	if (site->held_percent) {
		json_add_count(json, "holder", site->holder);
		json_add_count(json, "percent", site->held_percent);
	}
	if (wait_site_kind(timeline->evidence, site) == BLOCK_IDLE)
		json_object_object_add(json, "idle", json_object_new_boolean(true));
	define(&texts->tables[SITES], number, json);
}

static void mention_irq(struct page_texts *texts, u32 number, bool soft)
{
	struct text_table *table = &texts->tables[soft ? SOFTIRQS : IRQS];

	if (number != WHO_NONE && is_new(table, number))
		define(table, number,
		       json_clean_string(soft ? softirq_name(number)
					      : model_text(texts->model, TEXT_IRQ, number)));
}

static void mention_tracks(struct page_texts *texts, const struct timeline *timeline)
{
	vec_each(track, &timeline->threads.tracks)
		vec_each(span, &track->spans) {
			if (span->state != SPAN_MIXED)
				mention_site(texts, timeline, span->site);
			if (span->waker_kind == WAKER_HARDIRQ || span->waker_kind == WAKER_SOFTIRQ)
				mention_irq(texts, span->who, span->waker_kind == WAKER_SOFTIRQ);
		}
	vec_each(track, &timeline->irqs.tracks)
		vec_each(span, &track->spans)
			mention_irq(texts, span->who, span->state == USE_SOFTIRQ);
}

static struct json_object *function_number(struct page_texts *texts, const char *name)
{
	size_t *number =
		map_slot_key(&texts->function_numbers, name, strlen(name), sizeof(*number));

	if (!*number) {
		json_object_array_add(texts->functions, json_object_new_string(name));
		*number = json_object_array_length(texts->functions);
	}
	return json_object_new_uint64(*number - 1);
}

/* The function that a sample counts for comes first, and then those that called it. */
static void mention_sample(struct page_texts *texts, u32 stack)
{
	if (!is_new(&texts->tables[SAMPLES], stack))
		return;

	struct sample_set one = { .count = 1 };

	*(u64 *)map_slot(&one.stacks, stack, sizeof(u64)) = 1;

	struct hotspots hot = hotspots_of(texts->model, &one);
	struct json_object *numbers = json_object_new_array();

	if (!hot.functions.len || !hot.functions.at[0].self)
		json_object_array_add(numbers, function_number(texts, "[unknown]"));
	vec_each(function, &hot.functions)
		json_object_array_add(numbers, function_number(texts, function->name));
	define(&texts->tables[SAMPLES], stack, numbers);
	hotspots_free(&hot);
	sample_set_free(&one);
}

static void mention_samples(struct page_texts *texts, const struct timeline *timeline)
{
	model_each_thread(thread, timeline->model) {
		size_t count, stride = timeline->sample_stride;
		const struct logged_sample *samples =
			sample_log_of(timeline->evidence->samples, thread, &count);

		for (size_t i = stride - 1; thread->selected && i < count; i += stride)
			mention_sample(texts, samples[i].stack);
	}
}

static void mention_spans(struct text_table *names, const struct app_spans *spans)
{
	vec_each(span, &spans->kept)
		if (is_new(names, span->name->index))
			define(names, span->name->index, json_object_new_string(span->name->text));
}

char *texts_json(const struct timeline *timeline)
{
	static const char *const keys[] = { "sites",	"stacks",  "irqs",
					    "softirqs", "samples", "spans" };
	struct json_object *all = json_object_new_object();
	struct page_texts texts = { timeline->model, .functions = json_object_new_array() };

	for (size_t i = 0; i < TABLE_COUNT; i++)
		json_object_object_add(all, keys[i],
				       texts.tables[i].json = json_object_new_object());
	json_object_object_add(all, "functions", texts.functions);
	mention_spans(&texts.tables[SPANS], &timeline->spans);
	mention_tracks(&texts, timeline);
	mention_samples(&texts, timeline);
	json_add_count(all, "grain_ns", timeline_grain_ns(timeline));
	json_add_count(all, "dropped_spans", timeline->spans.dropped);
	json_add_count(all, "least_span_ns", timeline->spans.least_ns);

	char *text = xstrdup(json_object_to_json_string_ext(all, JSON_C_TO_STRING_PLAIN));

	json_object_put(all);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		map_free(&texts.tables[i].defined);
	map_free(&texts.function_numbers);
	return text;
}
