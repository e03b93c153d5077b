/* Decodes the binary payloads of tracepoints, by the formats that a file carries. */
#pragma once

#include <event-parse.h>

#include "import/trace.h"

struct format_field {
	u16 offset;
	u16 size;      /* 0: the event has no such field */
	bool dynamic;  /* a word with the offset and the length of the text */
	bool relative; /* that offset counts from the end of the word */
};

/* A number, and where in a tracepoint it goes. */
struct format_number {
	u16 offset;
	u8 size; /* at most 4: of a long, only the low half matters */
	u8 place;
};

struct event_format {
	enum tracepoint_kind kind;
	bool big_endian;
	bool plain; /* all numbers are 4 bytes, little-endian */
	u32 min_size;
	struct format_field flags;
	u32 number_count;
	struct format_number numbers[ROLE_COMM + 1];
	struct format_field names[ROLE_COUNT - ROLE_COMM];
	u16 marker_offset;   /* where a marker's text starts */
	char probe_name[96]; /* "system:event" */
};

/* The kind is TP_NONE for an event of no interest, and TP_OTHER for trace_marker's. */
struct event_format format_of(struct tep_event *event, bool big_endian);
/* What the text that prints sched_switch reveals about its states. */
enum encoding format_encoding(const char *text, size_t size);

/* Fills in what the payload holds, with `current` and a marker's kind. False if it is too short. */
bool format_decode(const struct event_format *format, const u8 *payload, size_t size,
		   struct tracepoint *tp, struct trace *trace);
