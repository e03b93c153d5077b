/* Chrome's trace events and OTLP's spans. Only one element of their arrays is in memory at a time.
 */
#include <json-c/json.h>

#include "base/text.h"
#include "import/spans/private.h"

struct begun_span {
	char *name;
	u64 start_ns;
};

struct chrome_thread {
	u64 tid;
	VEC(struct begun_span) begun;
};

struct json_reader {
	struct span_log *log;
	FILE *file;
	u64 line;
	strbuf text; /* the element at hand, or the last string outside one */
	struct json_tokener *tokener;
	struct map threads;
};

static const char *string_of(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

/* Numbers are read from their text, since a double has no room for a time of day in nanoseconds. */
static bool number_of(struct json_object *object, const char *key, u64 factor, u64 *number)
{
	const char *text = string_of(object, key) ?: "";
	char *end;
	long double value = strtold(text, &end) * factor;

	if (!is_digit(*text) || *end || !(value < 9e18L))
		return false;
	*number = (u64)(value + 0.5L);
	return true;
}

static struct error *time_of(struct json_object *object, const char *key, u64 factor, u64 *ns)
{
	if (number_of(object, key, factor, ns))
		return NULL;
	return error_new("%s is %.40s; it must be a number of %s", key,
			 string_of(object, key) ?: "missing",
			 factor == 1 ? "nanoseconds" : "microseconds");
}

static struct error *pair_chrome_event(struct json_reader *json, const char *name, bool begins,
				       struct logged_span span)
{
	struct chrome_thread *thread = map_slot(&json->threads, span.tid, sizeof(*thread));

	thread->tid = span.tid;
	if (begins) {
		vec_push(&thread->begun, (struct begun_span){ xstrdup(name), span.start_ns });
		return NULL;
	}
	if (!thread->begun.len) {
		span.kind = LOGGED_END_ALONE;
		return span_log_add(json->log, name, span);
	}

	struct begun_span begun = thread->begun.at[--thread->begun.len];
	AUTO_FREE char *its_name = begun.name;

	span.start_ns = begun.start_ns;
	return span_log_add(json->log, its_name, span);
}

static struct error *take_chrome_event(struct json_reader *json, struct json_object *event,
				       const char *name, char phase)
{
	struct logged_span span = { .kind = strchr("iI", phase) ? LOGGED_INSTANT : LOGGED_SPAN };
	bool has_thread = number_of(event, "tid", 1, &span.tid);
	u64 length_ns = 0;

	json->log->facts.threadless += strchr(has_thread ? "bS" : "bSXB", phase) != NULL;
	if (!has_thread || !strchr("XBEiI", phase))
		return NULL;
	TRY(time_of(event, "ts", NS_PER_US, &span.start_ns));
	if (phase == 'X')
		TRY(time_of(event, "dur", NS_PER_US, &length_ns));
	span.end_ns = span.start_ns + length_ns;
	return strchr("BE", phase) ? pair_chrome_event(json, name, phase == 'B', span)
				   : span_log_add(json->log, name, span);
}

static bool otlp_thread_of(struct json_object *span, u64 *tid)
{
	struct json_object *attributes = json_object_object_get(span, "attributes");
	bool is_list = json_object_is_type(attributes, json_type_array);

	for (size_t i = 0; is_list && i < json_object_array_length(attributes); i++) {
		struct json_object *attribute = json_object_array_get_idx(attributes, i);
		struct json_object *value = json_object_object_get(attribute, "value");

		if (!strcmp(string_of(attribute, "key") ?: "", "thread.id"))
			return number_of(value, "intValue", 1, tid) ||
			       number_of(value, "stringValue", 1, tid);
	}
	return false;
}

static struct error *take_otlp_span(struct json_reader *json, struct json_object *object,
				    const char *name)
{
	struct logged_span span = { 0 };

	TRY(time_of(object, "startTimeUnixNano", 1, &span.start_ns));
	TRY(time_of(object, "endTimeUnixNano", 1, &span.end_ns));
	if (otlp_thread_of(object, &span.tid))
		return span_log_add(json->log, name, span);
	json->log->facts.threadless++;
	return NULL;
}

static struct error *take_element(struct json_reader *json)
{
	struct json_object *object =
		json_tokener_parse_ex(json->tokener, json->text.at, (int)json->text.len);
	const char *name = string_of(object, "name") ?: "(unnamed)";
	const char *phase = string_of(object, "ph");
	struct error *error = NULL;

	if (!object)
		error = error_new("not valid JSON (%s)",
				  json_tokener_error_desc(json_tokener_get_error(json->tokener)));
	else if (phase && *phase)
		error = take_chrome_event(json, object, name, *phase);
	else
		error = take_otlp_span(json, object, name);
	json_object_put(object);
	json_tokener_reset(json->tokener);
	return error;
}

static int next_byte(struct json_reader *json)
{
	int byte = getc_unlocked(json->file);

	json->line += byte == '\n';
	if (byte != EOF && json->text.len <= MAX_RECORD_BYTES)
		vec_push(&json->text, (char)byte);
	return byte;
}

static void finish_string(struct json_reader *json)
{
	for (int byte; (byte = next_byte(json)) != EOF && byte != '"';)
		if (byte == '\\')
			next_byte(json);
}

/* Gathers the object whose brace has just been read. */
static struct error *read_element(struct json_reader *json)
{
	json->text.len = 0;
	vec_push(&json->text, '{');
	for (int depth = 1, byte; depth; depth += (byte == '{') - (byte == '}')) {
		if ((byte = next_byte(json)) == '"')
			finish_string(json);
		if (json->text.len > MAX_RECORD_BYTES)
			return error_new(
				"one span takes more than 1 MiB; leave its attributes out");
		if (byte == EOF) {
			json->log->facts.cut_short = true;
			return NULL;
		}
	}
	return take_element(json);
}

/* Chrome's format lets a program that crashed leave the array open. */
static struct error *read_elements(struct json_reader *json)
{
	for (int byte; (byte = next_byte(json)) != EOF && byte != ']';)
		if (byte == '{')
			TRY(read_element(json));
		else if (!byte || !strchr(", \t\r\n", byte))
			return error_new("not valid JSON (expected the object of a span)");
	return NULL;
}

static bool text_is(const strbuf *text, const char *wanted)
{
	return text->len == strlen(wanted) && !memcmp(text->at, wanted, text->len);
}

/* Finds the arrays: the whole file, or the values of two keys in any number of documents. */
static struct error *read_documents(struct json_reader *json)
{
	bool wanted = true;

	for (int byte; (byte = next_byte(json)) != EOF;) {
		json->text.len = 0;
		if (byte == '"') {
			finish_string(json);
			wanted = text_is(&json->text, "traceEvents\"") ||
				 text_is(&json->text, "spans\"");
		} else if (byte == '[' && wanted) {
			TRY(read_elements(json));
		} else if (!strchr(": \t\r\n", byte)) {
			wanted = false;
		}
	}
	return NULL;
}

struct error *span_log_read_json(struct span_log *log, FILE *file)
{
	struct json_reader json = { log, file, .line = 1, .tokener = json_tokener_new() };
	struct error *error = read_documents(&json);

	map_each(struct chrome_thread, thread, &json.threads) {
		vec_each(begun, &thread->begun) {
			struct logged_span span = { begun->start_ns, NEVER, thread->tid };

			error = error ?: span_log_add(log, begun->name, span);
			free(begun->name);
		}
		vec_free(&thread->begun);
	}
	map_free(&json.threads);
	vec_free(&json.text);
	json_tokener_free(json.tokener);
	return error_context(error, "line %llu", json.line);
}
