/* What a perf.data says about its own records. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "import/formats.h"
#include "import/import.h"
#include "import/input.h"

/* Where the fixed parts of a record are. An offset of -1 means that it is absent. */
struct id_layout {
	s16 tid;
	s16 time;
	s16 id;
	s16 cpu;
	s16 size;
};

/* One recorded event: a perf_event_attr. */
struct perf_attr {
	u32 type;
	u64 config;
	u64 sample_type;
	u64 read_format;
	u64 register_mask;	  /* if a copy of the user stack follows the payload; else 0 */
	bool is_profile;	  /* it samples running time, and that is wanted */
	struct id_layout sample;  /* from the start of a sample */
	struct id_layout trailer; /* from the start of what ends other records */
	struct event_format format;
	struct tracepoint blank; /* of its kind */
};

#define ID_CACHE_SIZE 1024

struct perf_file {
	struct trace_reader *reader; /* whose `info` and `hints` are filled in */
	struct import_stacks stacks;
	bool big_endian;
	bool simpleperf;
	bool has_formats;
	bool has_callchains;
	u64 data_offset;
	u64 data_end;  /* NEVER if unknown */
	u32 cpu_count; /* 0 if unknown */
	VEC(struct perf_attr) attrs;
	struct map ids;	      /* to an index in `attrs` */
	struct map formats;   /* tracepoint id to struct event_format */
	struct map build_ids; /* path to struct build_id */
	struct {
		u64 id;
		u32 place; /* the index, plus 1 */
	} id_cache[ID_CACHE_SIZE];
};

/* Whether these 8 bytes start a perf.data, of either byte order. */
static inline bool perf_file_has_magic(const u8 *bytes)
{
	return !memcmp(bytes, "PERFILE2", 8) || !memcmp(bytes, "2ELIFREP", 8);
}

/* Reads the header and, unless in pipe mode, the attrs and features. Stops at the first record. */
MUST_USE struct error *perf_file_open(struct perf_file *file, struct input **input);
void perf_file_free(struct perf_file *file);

/* Pipe mode delivers these as records. `attr` is followed by the ids. */
MUST_USE struct error *perf_file_add_attr(struct perf_file *file, struct cursor attr,
					  struct cursor ids);
void perf_file_add_feature(struct perf_file *file, u64 feature, struct cursor data);
void perf_file_add_build_id(struct perf_file *file, u16 misc, struct cursor body);
/* Reads the event formats from the next `size` bytes, and consumes an unspecified part of them. */
MUST_USE struct error *perf_file_add_tracing(struct perf_file *file, struct input *input, u64 size);
/* Gives each attr its format, once both are known. */
void perf_file_link(struct perf_file *file);

/* NULL if no attr has this id. */
const struct perf_attr *perf_file_fetch(struct perf_file *file, u64 id);

static inline const struct perf_attr *perf_file_find(struct perf_file *file, u64 id)
{
	u32 place = file->id_cache[id % ID_CACHE_SIZE].place;

	if (place && file->id_cache[id % ID_CACHE_SIZE].id == id)
		return &file->attrs.at[place - 1];
	return perf_file_fetch(file, id);
}
