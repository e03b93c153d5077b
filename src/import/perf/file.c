#include "import/perf/file.h"

#include <linux/perf_event.h>
#include <time.h>

#include "base/text.h"
#include "sym/symbols.h"

#define PIPE_HEADER_SIZE 16
#define HEADER_SIZE 104
#define MIN_ATTR_SIZE 64
#define MAX_ATTR_SIZE 4096
#define MAX_PADDING 4096
#define MAX_ATTRS 8192
#define MAX_IDS (1U << 21)
#define MAX_PERF_FEATURE_SIZE (16U << 20)

enum perf_feature {
	PERF_FEATURE_TRACING = 1,
	PERF_FEATURE_BUILD_ID = 2,
	PERF_FEATURE_HOSTNAME = 3,
	PERF_FEATURE_RELEASE = 4,
	PERF_FEATURE_ARCH = 6,
	PERF_FEATURE_CPUS = 7,
	PERF_FEATURE_CMDLINE = 11,
	PERF_FEATURE_DIRECTORY = 24,
	PERF_FEATURE_CLOCK = 29,
	PERF_FEATURE_SIMPLEPERF = 128, /* and above */
	PERF_FEATURE_COUNT = 256,
};

/* Positions among the attr's bit fields. */
enum { FLAG_ENABLE_ON_EXEC = 12, FLAG_TASK = 13, FLAG_SAMPLE_ID_ALL = 18, FLAG_USE_CLOCKID = 25 };

struct perf_section {
	u64 offset;
	u64 size;
};

void perf_file_free(struct perf_file *file)
{
	vec_free(&file->attrs);
	map_free(&file->ids);
	map_free(&file->formats);
	map_free(&file->build_ids);
}

/* `order` lists the 8-byte fields as they follow each other, and ends with 0. */
static struct id_layout layout_of(u64 sample_type, const u64 *order)
{
	struct id_layout layout = { -1, -1, -1, -1, 0 };

	for (; *order; order++) {
		if (!(sample_type & *order))
			continue;
		if (*order == PERF_SAMPLE_TID)
			layout.tid = layout.size;
		else if (*order == PERF_SAMPLE_TIME)
			layout.time = layout.size;
		else if (*order == PERF_SAMPLE_CPU)
			layout.cpu = layout.size;
		else if (*order == PERF_SAMPLE_IDENTIFIER ||
			 (*order == PERF_SAMPLE_ID && layout.id < 0))
			layout.id = layout.size;
		layout.size += sizeof(u64);
	}
	return layout;
}

static void lay_out(struct perf_attr *attr, bool sample_id_all)
{
	static const u64 sample[] = { PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,
				      PERF_SAMPLE_TID,	      PERF_SAMPLE_TIME,
				      PERF_SAMPLE_ADDR,	      PERF_SAMPLE_ID,
				      PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,
				      PERF_SAMPLE_PERIOD,     0 };
	static const u64 trailer[] = { PERF_SAMPLE_TID,
				       PERF_SAMPLE_TIME,
				       PERF_SAMPLE_ID,
				       PERF_SAMPLE_STREAM_ID,
				       PERF_SAMPLE_CPU,
				       PERF_SAMPLE_IDENTIFIER,
				       0 };

	attr->sample = layout_of(attr->sample_type, sample);
	attr->trailer = layout_of(sample_id_all ? attr->sample_type : 0, trailer);
}

/* Big-endian compilers fill bit fields from the top. */
static bool has_flag(const struct perf_file *file, u64 flags, int position)
{
	return flags >> (file->big_endian ? 63 - position : position) & 1;
}

static const char *clock_name(u32 id)
{
	switch (id) {
	case CLOCK_REALTIME:
		return "realtime";
	case CLOCK_MONOTONIC:
		return "monotonic";
	case CLOCK_MONOTONIC_RAW:
		return "monotonic_raw";
	case CLOCK_BOOTTIME:
		return "boot";
	default:
		return "other";
	}
}

/* Of several such events the first kind is used, since their rates differ. */
static bool is_profile(const struct perf_file *file, const struct perf_attr *attr)
{
	const u64 needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	u32 config = (u32)attr->config; /* the upper half may name one of several kinds of core */

	vec_each(other, &file->attrs)
		if (other->is_profile &&
		    (other->type != attr->type || (u32)other->config != config))
			return false;
	if (!file->stacks.samples || (attr->sample_type & needed) != needed)
		return false;
	if (attr->type == PERF_TYPE_HARDWARE)
		return config == PERF_COUNT_HW_CPU_CYCLES;
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

/* `data` is at the word after the flags. */
static u64 register_mask_of(const struct perf_attr *attr, struct cursor data)
{
	const u64 needed = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	cursor_take(&data, offsetof(struct perf_event_attr, sample_regs_user) - 48);
	return (attr->sample_type & (needed | PERF_SAMPLE_BRANCH_STACK)) == needed
		       ? cursor_u64(&data)
		       : 0;
}

struct error *perf_file_add_attr(struct perf_file *file, struct cursor data, struct cursor ids)
{
	struct trace_reader *reader = file->reader;
	struct perf_attr attr = { .type = cursor_u32(&data) };

	cursor_u32(&data); /* its size */
	attr.config = cursor_u64(&data);
	cursor_u64(&data); /* the period */
	attr.sample_type = cursor_u64(&data);
	attr.read_format = cursor_u64(&data);

	u64 flags = cursor_u64(&data);

	if (data.overrun)
		return error_new("an event's description is too short");
	if (file->attrs.len == MAX_ATTRS || map_count(&file->ids) + cursor_left(&ids) / 8 > MAX_IDS)
		return error_new("more than %d events or %u event ids", MAX_ATTRS, MAX_IDS);
	attr.register_mask = register_mask_of(&attr, data);
	attr.is_profile = is_profile(file, &attr);
	if (attr.is_profile)
		reader->hints.recorded |= BIT(TP_PROFILE);
	cursor_take(&data, offsetof(struct perf_event_attr, clockid) - 48);
	if (!reader->info.clock)
		reader->info.clock = xstrdup(has_flag(file, flags, FLAG_USE_CLOCKID)
						     ? clock_name(cursor_u32(&data))
						     : "perf");
	if (has_flag(file, flags, FLAG_TASK))
		reader->hints.recorded |= BIT(TP_PERF_EXIT);
	if (attr.type == PERF_TYPE_TRACEPOINT && has_flag(file, flags, FLAG_ENABLE_ON_EXEC))
		reader->hints.per_task = true;
	file->has_callchains |= attr.is_profile || (attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	lay_out(&attr, has_flag(file, flags, FLAG_SAMPLE_ID_ALL));
	while (cursor_left(&ids) >= sizeof(u64))
		*(u32 *)map_slot(&file->ids, cursor_u64(&ids), sizeof(u32)) = file->attrs.len;
	vec_push(&file->attrs, attr);
	return NULL;
}

const struct perf_attr *perf_file_fetch(struct perf_file *file, u64 id)
{
	const u32 *index = map_find(&file->ids, id);

	if (!index)
		return NULL;
	file->id_cache[id % ID_CACHE_SIZE].id = id;
	file->id_cache[id % ID_CACHE_SIZE].place = *index + 1;
	return &file->attrs.at[*index];
}

void perf_file_link(struct perf_file *file)
{
	vec_each(attr, &file->attrs) {
		const struct event_format *format = map_find(&file->formats, attr->config);

		if (attr->type != PERF_TYPE_TRACEPOINT || !format ||
		    !(attr->sample_type & PERF_SAMPLE_RAW))
			continue;
		attr->format = *format;
		attr->blank = tracepoint_blank(format->kind);
		file->reader->hints.recorded |= BIT(format->kind);
	}
}

/* A string of a stated, padded size. The caller frees it. */
static char *take_string(struct cursor *data, u64 size)
{
	const u8 *bytes = cursor_take(data, size);

	return bytes ? xstrndup((const char *)bytes, min_u64(size, 4096)) : NULL;
}

static void set_string(char **string, struct cursor data)
{
	free(*string);
	*string = take_string(&data, cursor_u32(&data));
}

/* Filters are not stored with the events, but the command line is. */
static void read_cmdline(struct perf_file *file, struct cursor data)
{
	bool is_filter = false;

	for (u32 count = cursor_u32(&data); count && !data.overrun; count--) {
		AUTO_FREE char *word = take_string(&data, cursor_u32(&data));

		if (!word || !strcmp(word, "--"))
			return;
		is_filter |= starts_with(word, "--filter=");
		if (is_filter && strstr(word, "prev_") && strstr(word, "next_"))
			file->reader->hints.filtered = true;
		is_filter = !strcmp(word, "--filter");
	}
}

static void read_clock(struct perf_file *file, struct cursor data)
{
	cursor_u64(&data); /* the version and the clock */

	u64 unix_ns = cursor_u64(&data), clock_ns = cursor_u64(&data);

	if (!data.overrun)
		file->reader->info.realtime_offset_ns = unix_ns - clock_ns;
}

void perf_file_add_build_id(struct perf_file *file, u16 misc, struct cursor body)
{
	const u16 has_size = 1U << 15;
	struct build_id id;

	cursor_u32(&body); /* a pid */
	cursor_copy(&body, id.bytes, BUILD_ID_MAX);
	id.size = min_u64(cursor_u8(&body), BUILD_ID_MAX);
	if (!(misc & has_size))
		id.size = BUILD_ID_MAX;
	cursor_take(&body, 3);

	const char *path = cursor_string(&body);

	if (!body.overrun)
		*(struct build_id *)map_slot_key(&file->build_ids, path, strlen(path), sizeof(id)) =
			id;
}

static void read_build_ids(struct perf_file *file, struct cursor data)
{
	while (cursor_left(&data)) {
		cursor_u32(&data);

		u16 misc = cursor_u16(&data);
		u64 size = cursor_u16(&data) - sizeof(struct perf_event_header);
		const u8 *body = cursor_take(&data, size);

		if (body)
			perf_file_add_build_id(file, misc,
					       cursor_over(body, size, data.big_endian));
	}
}

void perf_file_add_feature(struct perf_file *file, u64 feature, struct cursor data)
{
	struct source_info *info = &file->reader->info;

	if (feature == PERF_FEATURE_BUILD_ID)
		read_build_ids(file, data);
	else if (feature == PERF_FEATURE_HOSTNAME)
		set_string(&info->hostname, data);
	else if (feature == PERF_FEATURE_RELEASE)
		set_string(&info->kernel, data);
	else if (feature == PERF_FEATURE_ARCH)
		set_string(&info->machine, data);
	else if (feature == PERF_FEATURE_CPUS)
		file->cpu_count = min_u64(cursor_u32(&data), MAX_CPUS);
	else if (feature == PERF_FEATURE_CMDLINE)
		read_cmdline(file, data);
	else if (feature == PERF_FEATURE_CLOCK)
		read_clock(file, data);
}

static struct perf_section take_section(struct cursor *cursor)
{
	u64 offset = cursor_u64(cursor);

	return (struct perf_section){ offset, cursor_u64(cursor) };
}

/* The cursor, which has overrun if the file lacks the section, lasts until the next read. */
static struct cursor load(struct perf_file *file, struct input *input, struct perf_section section)
{
	struct cursor cursor = cursor_over(NULL, 0, file->big_endian);

	if (section.offset < input->offset || section.offset - input->offset > input_ready(input))
		input_seek(input, section.offset);
	else
		input_consume(input, section.offset - input->offset);
	if (section.size <= MAX_PERF_FEATURE_SIZE && input_has(input, section.size))
		return cursor_over(input->at, section.size, file->big_endian);
	cursor.overrun = true;
	return cursor;
}

static struct error *read_attrs(struct perf_file *file, struct input *input,
				struct perf_section all, u64 entry_size)
{
	u64 attr_size = entry_size - sizeof(struct perf_section), id_bytes = 0;
	u8 attr[MAX_ATTR_SIZE];

	if (attr_size < MIN_ATTR_SIZE || attr_size > MAX_ATTR_SIZE)
		return error_new("damaged header: an event description of %llu bytes", entry_size);
	for (u64 at = 0; all.size - at >= entry_size; at += entry_size) {
		struct cursor entry =
			load(file, input, (struct perf_section){ all.offset + at, entry_size });

		cursor_copy(&entry, attr, attr_size);

		struct cursor ids = load(file, input, take_section(&entry));

		id_bytes += cursor_left(&ids);
		if (entry.overrun || ids.overrun || id_bytes > MAX_IDS * sizeof(u64))
			return error_new(
				"the event description at byte %llu is cut short or damaged",
				all.offset + at);
		TRY(perf_file_add_attr(file, cursor_over(attr, attr_size, file->big_endian), ids));
	}
	return NULL;
}

static struct error *read_feature(struct perf_file *file, struct input *input, u32 feature,
				  struct perf_section section)
{
	if (feature == PERF_FEATURE_DIRECTORY)
		return error_new("this is part of a recording by `perf record --threads`; pass the "
				 "output of `perf script` instead");
	file->simpleperf |= feature >= PERF_FEATURE_SIMPLEPERF;
	if (feature == PERF_FEATURE_TRACING && section.offset < input->size) {
		input_seek(input, section.offset);
		return perf_file_add_tracing(file, input, section.size);
	}
	if (feature <= PERF_FEATURE_CMDLINE || feature == PERF_FEATURE_CLOCK)
		perf_file_add_feature(file, feature, load(file, input, section));
	return NULL;
}

/* Some versions of perf leave a few bytes after the last section. */
static void find_next_file(struct perf_file *file, struct input *input, u64 end)
{
	struct perf_section rest = { end, min_u64(sub_or_zero(input->size, end), MAX_PADDING) };
	struct cursor bytes = load(file, input, rest);

	for (; cursor_left(&bytes) >= PIPE_HEADER_SIZE; cursor_u8(&bytes)) {
		if (perf_file_has_magic(bytes.at) || !memcmp(bytes.at, "\027\010Dtracing", 10)) {
			file->reader->next_file_offset = end + rest.size - cursor_left(&bytes);
			return;
		}
	}
}

static struct error *read_features(struct perf_file *file, struct input *input, u64 *bits)
{
	struct perf_section entry = { file->data_end, sizeof(entry) };
	u64 end = file->data_end;

	/* The map is of longs. On 32-bit big-endian machines that swaps each word's halves. */
	for (int i = 0; file->big_endian && !(u32)bits[0] && i < PERF_FEATURE_COUNT / 64; i++)
		bits[PERF_FEATURE_COUNT / 64 - 1 - i] = bits[PERF_FEATURE_COUNT / 64 - 1 - i]
								<< 32 |
							bits[PERF_FEATURE_COUNT / 64 - 1 - i] >> 32;
	for (u32 feature = 0; feature < PERF_FEATURE_COUNT; feature++) {
		if (!(bits[feature / 64] >> feature % 64 & 1))
			continue;

		struct cursor cursor = load(file, input, entry);

		if (cursor.overrun)
			return NULL;

		struct perf_section section = take_section(&cursor);

		TRY(read_feature(file, input, feature, section));
		entry.offset += entry.size;
		end = max_u64(end, max_u64(entry.offset, section.offset + section.size));
	}
	find_next_file(file, input, end);
	return NULL;
}

struct error *perf_file_open(struct perf_file *file, struct input **input)
{
	u64 features[PERF_FEATURE_COUNT / 64];

	if (!input_has(*input, PIPE_HEADER_SIZE))
		return error_new("the file is cut short inside its header");
	file->big_endian = *(*input)->at == '2';
	file->data_end = NEVER;

	struct cursor header = cursor_over((*input)->at + 8, 8, file->big_endian);

	if (cursor_u64(&header) == PIPE_HEADER_SIZE) {
		input_consume(*input, PIPE_HEADER_SIZE);
		return NULL;
	}
	TRY(input_make_seekable(input));
	header = load(file, *input, (struct perf_section){ 16, HEADER_SIZE - 16 });

	u64 entry_size = cursor_u64(&header);
	struct perf_section attrs = take_section(&header), data = take_section(&header);

	take_section(&header);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		features[i] = cursor_u64(&header);
	if (header.overrun)
		return error_new("the file is cut short inside its header");
	TRY(read_attrs(file, *input, attrs, entry_size));
	file->data_offset = data.offset;
	/* The size stays zero if perf was killed. */
	if (data.size) {
		file->data_end = data.offset + data.size;
		TRY(read_features(file, *input, features));
	}
	perf_file_link(file);
	input_seek(*input, data.offset);
	return NULL;
}
