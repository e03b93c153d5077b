/* The tracing data of a perf.data: the format of each tracepoint, as tracefs gave it. */
#include <regex.h>

#include "base/text.h"
#include "import/perf/file.h"

#define MAX_FORMAT_SIZE (1U << 20)
#define MAX_FIELDS_SIZE (16U << 10)
#define MAX_NAME 256
#define MAX_FORMATS 1024 /* of the kinds that we decode, with probes */

/* libtraceevent trusts its input, so it sees only what has the shape of the kernel's fields. */
#define WORD "(__[us][0-9]+|__probe_[a-z_]+|[a-z][a-zA-Z0-9_]*)"
#define FIELD_PATTERN                                                                  \
	"^\tfield:(__(data|rel)_loc char\\[\\] " WORD "|(" WORD " ){1,4}(\\* ?)?" WORD \
	"(\\[([0-9]{0,4}|[A-Z_]+)\\])?);"                                              \
	"\toffset:[0-9]{1,5};\tsize:[0-9]{1,5};(\tsigned:[01];)?$"

struct tracing_walk {
	regex_t field;
	struct input *input;
	u64 left;
	bool big_endian;
	bool failed;
};

/* The bytes last until the next call. */
static struct cursor take(struct tracing_walk *walk, u64 size)
{
	const u8 *bytes;

	walk->failed |=
		size > walk->left || size > MAX_FORMAT_SIZE || !input_has(walk->input, size);
	if (walk->failed)
		return cursor_over(NULL, 0, false);
	bytes = walk->input->at;
	input_consume(walk->input, size);
	walk->left -= size;
	return cursor_over(bytes, size, walk->big_endian);
}

static u64 take_number(struct tracing_walk *walk, size_t size)
{
	struct cursor cursor = take(walk, size);

	return size == 1   ? cursor_u8(&cursor)
	       : size == 4 ? cursor_u32(&cursor)
			   : cursor_u64(&cursor);
}

static struct cursor take_text(struct tracing_walk *walk)
{
	return take(walk, take_number(walk, 8));
}

static struct label take_name(struct tracing_walk *walk)
{
	struct label name = {};

	for (size_t length = 0, byte; (byte = take_number(walk, 1)); length++) {
		if (length < sizeof(name.s) - 1)
			name.s[length] = byte;
		walk->failed |= length == MAX_NAME;
	}
	return name;
}

static bool is_short_ascii(const char *line)
{
	size_t length = 0;

	while (line[length] && !(line[length] & 0x80))
		length++;
	return !line[length] && length < MAX_NAME;
}

/*
 * The format with only its plain fields, and without the C expression that prints it. False if it
 * lacks common fields or its own.
 */
static bool reduce(const struct tracing_walk *walk, char *text, strbuf *reduced)
{
	size_t counts[2] = {}, group = 0;

	for (char *line; (line = strsep(&text, "\n")) && !starts_with(line, "print fmt");) {
		if (!*line && !group) {
			strbuf_printf(reduced, "\n");
			group++;
		} else if (is_short_ascii(line) && !regexec(&walk->field, line, 0, NULL, 0)) {
			strbuf_printf(reduced, "%s\n", line);
			counts[group]++;
		}
	}
	strbuf_printf(reduced, "\nprint fmt: \"\"\n");
	return counts[0] && counts[1];
}

static void add_format(struct perf_file *file, struct tep_handle *tep, struct tracing_walk *walk,
		       const char *system)
{
	struct cursor data = take_text(walk);
	AUTO_FREE char *text =
		xstrndup((const char *)data.at, min_u64(cursor_left(&data), MAX_FIELDS_SIZE));
	AUTO_VEC strbuf reduced = {};
	struct tep_event *event = NULL;
	char name[64];
	u32 id;

	if (sscanf(text, "name: %63[a-zA-Z0-9_] ID: %9u", name, &id) != 2 || id >> 30 ||
	    (tracepoint_kind_of(name, strlen(name)) == TP_NONE && strcmp(name, "print") != 0 &&
	     !strstr(text, " __probe_")) ||
	    tep_get_events_count(tep) >= MAX_FORMATS)
		return;
	if (!strcmp(name, "sched_switch"))
		file->reader->hints.encoding = format_encoding(text, strlen(text));
	strbuf_printf(&reduced, "name: %s\nID: %u\nformat:\n", name, id);
	if (reduce(walk, text, &reduced) &&
	    !tep_parse_format(tep, &event, strbuf_string(&reduced), reduced.len, system) && event)
		*(struct event_format *)map_slot(&file->formats, id, sizeof(struct event_format)) =
			format_of(event, file->big_endian);
}

static void walk_formats(struct perf_file *file, struct tracing_walk *walk, struct tep_handle *tep)
{
	take(walk, strlen("\027\010Dtracing"));
	take_name(walk); /* the version */
	walk->big_endian = take_number(walk, 1);
	tep_set_long_size(tep, take_number(walk, 1) == 4 ? 4 : 8);
	take_number(walk, 4); /* the page size */
	for (int header = 0; header < 2; header++) {
		take_name(walk);
		take_text(walk);
	}
	for (u32 count = take_number(walk, 4); count && !walk->failed; count--)
		add_format(file, tep, walk, "ftrace");
	for (u32 systems = take_number(walk, 4); systems && !walk->failed; systems--) {
		struct label system = take_name(walk);

		for (u32 count = take_number(walk, 4); count && !walk->failed; count--)
			add_format(file, tep, walk, system.s);
	}
}

struct error *perf_file_add_tracing(struct perf_file *file, struct input *input, u64 size)
{
	struct tracing_walk walk = { .input = input, .left = size };

	if (file->has_formats)
		return NULL;
	file->has_formats = true;

	struct tep_handle *tep = tep_alloc();

	if (!tep || regcomp(&walk.field, FIELD_PATTERN, REG_EXTENDED | REG_NOSUB))
		fatal_out_of_memory();
	tep_set_loglevel(TEP_LOG_NONE);
	walk_formats(file, &walk, tep);
	tep_free(tep);
	regfree(&walk.field);
	perf_file_link(file);
	if (walk.failed)
		return error_new("the event formats are cut short or damaged at byte %llu",
				 input->offset);
	return NULL;
}
