/* Writes perftools.profiles.Profile, the format of pprof, Pyroscope and Parca. */
#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "model/names.h"
#include "output/proto.h"
#include "views/stacks/print.h"

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

static const struct sample_type {
	const char *name;
	const char *unit;
	u32 needs;  /* it is written if any of these states was asked for */
	u32 states; /* whose time it counts; 0 for the samples */
} types[] = {
	{ "wall", "nanoseconds", BIT(STATE_UNKNOWN), ALL_STATES },
	{ "cpu", "nanoseconds", BIT(STATE_RUNNING), BIT(STATE_RUNNING) },
	{ "off_cpu", "nanoseconds", RUNNABLE_STATES | BLOCKED_STATES,
	  RUNNABLE_STATES | BLOCKED_STATES },
	{ "samples", "count", BIT(STATE_RUNNING), 0 },
};

struct pprof {
	const struct stack_profile *profile;
	byte_vec body;
	/* Each of these maps to its number, and is written to `tables` when it is first used. */
	struct map strings;
	struct map functions;
	struct map locations;
	byte_vec tables;
};

static u64 string_of(struct pprof *pprof, const char *text, size_t length)
{
	u64 *number = map_find_key(&pprof->strings, text, length);

	if (!number) {
		number = map_slot_key(&pprof->strings, text, length, sizeof(*number));
		*number = map_count(&pprof->strings) - 1;
		proto_string(&pprof->tables, PROFILE_STRING, map_key(number));
	}
	return *number;
}

static void put_string(struct pprof *pprof, u32 field, const char *text)
{
	proto_number(&pprof->body, field, string_of(pprof, text, strlen(text)));
}

static u64 function_of(struct pprof *pprof, const char *frame, const struct frame_source *source)
{
	u64 key[] = { string_of(pprof, frame, source->name_length),
		      string_of(pprof, source->file ?: "", source->file_length) };
	u64 *id = map_slot_key(&pprof->functions, key, sizeof(key), sizeof(*id));

	if (*id)
		return *id;

	size_t function = proto_begin(&pprof->tables, PROFILE_FUNCTION);

	proto_number(&pprof->tables, FUNCTION_ID, *id = map_count(&pprof->functions));
	proto_number(&pprof->tables, FUNCTION_NAME, key[0]);
	proto_number(&pprof->tables, FUNCTION_FILE, key[1]);
	proto_end(&pprof->tables, function);
	return *id;
}

static u64 location_of(struct pprof *pprof, const char *frame)
{
	u64 *id = map_slot_key(&pprof->locations, frame, strlen(frame), sizeof(*id));

	if (*id)
		return *id;

	struct frame_source source = frame_source_of(frame);
	u64 function = function_of(pprof, frame, &source);
	size_t location = proto_begin(&pprof->tables, PROFILE_LOCATION);

	proto_number(&pprof->tables, LOCATION_ID, *id = map_count(&pprof->locations));
	proto_number(&pprof->tables, LOCATION_MAPPING, 1);

	size_t line = proto_begin(&pprof->tables, LOCATION_LINE);

	proto_number(&pprof->tables, LINE_FUNCTION, function);
	proto_number(&pprof->tables, LINE_NUMBER, source.line);
	proto_end(&pprof->tables, line);
	proto_end(&pprof->tables, location);
	return *id;
}

/* `text` may be NULL. */
static void put_label(struct pprof *pprof, const char *key, const char *text)
{
	if (!text)
		return;

	size_t label = proto_begin(&pprof->body, SAMPLE_LABEL);

	put_string(pprof, LABEL_KEY, key);
	put_string(pprof, LABEL_TEXT, text);
	proto_end(&pprof->body, label);
}

static void put_sample(struct pprof *pprof, const struct stack_row *row, enum state state, u64 ns,
		       bool idle)
{
	u64 samples = state == STATE_RUNNING ? row->time.samples : 0;

	if (!ns)
		return;

	size_t sample = proto_begin(&pprof->body, PROFILE_SAMPLE);

	vec_each(frame, &row->kernel)
		proto_number(&pprof->body, SAMPLE_LOCATION, location_of(pprof, *frame));
	vec_each(frame, &row->user)
		proto_number(&pprof->body, SAMPLE_LOCATION, location_of(pprof, *frame));
	for (const struct sample_type *type = types; type < types + ARRAY_SIZE(types); type++)
		if (type->needs & pprof->profile->states)
			proto_number(&pprof->body, SAMPLE_VALUE,
				     !type->states		 ? samples
				     : type->states & BIT(state) ? ns
								 : 0);
	put_label(pprof, "thread", row->name);
	put_label(pprof, "tid", text_label("%u", row->thread->tid).s);
	put_label(pprof, "pid", row->thread->pid ? text_label("%u", row->thread->pid).s : NULL);
	put_label(pprof, "state", state_name(state));
	put_label(pprof, "idle", idle ? "true" : NULL);
	put_label(pprof, "waker", row->waker);
	proto_end(&pprof->body, sample);
}

static void put_type(struct pprof *pprof, u32 field, const struct sample_type *type)
{
	size_t start = proto_begin(&pprof->body, field);

	put_string(pprof, TYPE_NAME, type->name);
	put_string(pprof, TYPE_UNIT, type->unit);
	proto_end(&pprof->body, start);
}

static void put_heading(struct pprof *pprof, const struct model *model)
{
	const struct sample_type *first = NULL;
	size_t mapping = proto_begin(&pprof->body, PROFILE_MAPPING);

	/* One mapping that has its names already keeps pprof from looking for binaries. */
	proto_number(&pprof->body, MAPPING_ID, 1);
	proto_number(&pprof->body, MAPPING_HAS_FUNCTIONS, true);
	proto_end(&pprof->body, mapping);
	for (const struct sample_type *type = types; type < types + ARRAY_SIZE(types); type++) {
		if (!(type->needs & pprof->profile->states))
			continue;
		put_type(pprof, PROFILE_SAMPLE_TYPE, type);
		first = first ?: type;
	}
	if (first) {
		put_type(pprof, PROFILE_PERIOD_TYPE, first);
		put_string(pprof, PROFILE_DEFAULT_TYPE, first->name);
	}
	proto_number(&pprof->body, PROFILE_PERIOD, 1);
	proto_number(&pprof->body, PROFILE_DURATION, model_window_ns(model));
	if (model->info->realtime_offset_ns)
		proto_number(&pprof->body, PROFILE_TIME,
			     model->window.from_ns + (u64)model->info->realtime_offset_ns);
	vec_each(note, &model->notes)
		put_string(pprof, PROFILE_COMMENT, *note);
}

static struct error *write_gzipped(int fd, const char *path, const byte_vec *bytes)
{
	TRY(file_empty_output(fd, path));

	gzFile file = gzdopen(dup(fd), "wb");
	bool written = file && gzfwrite(bytes->at, 1, bytes->len, file) == bytes->len;

	return gzclose(file) == Z_OK && written ? NULL
						: error_errno(errno, "cannot write %s", path);
}

struct error *stacks_write_pprof(int fd, const char *path, const struct model *model,
				 const struct stack_profile *profile)
{
	struct pprof pprof = { .profile = profile };

	string_of(&pprof, "", 0);
	put_heading(&pprof, model);
	vec_each(row, &profile->rows) {
		for (enum state state = 0; state < STATE_COUNT; state++) {
			u64 idle_ns = row->time.idle_ns[state];

			put_sample(&pprof, row, state, row->time.state_ns[state] - idle_ns, false);
			put_sample(&pprof, row, state, idle_ns, true);
		}
	}
	proto_fields(&pprof.body, &pprof.tables);

	struct error *error = write_gzipped(fd, path, &pprof.body);

	vec_free(&pprof.body);
	vec_free(&pprof.tables);
	map_free(&pprof.strings);
	map_free(&pprof.functions);
	map_free(&pprof.locations);
	return error;
}
