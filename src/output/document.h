/* The frame that all summary views share: a heading and notes in text, one object in JSON. */
#pragma once

#include "analysis/summary.h"
#include "output/table.h"

/* "make -j8: 12.4 s, 362 processes; 2 CPUs, 98% busy", then an empty line. */
void document_print_heading(const struct output *out, const struct summary *summary);
/* Starts with an empty line, and prints nothing if there is nothing to say. */
void document_print_notes(const struct output *out, const struct model *model);

/*
 * Writes one JSON object member by member, so that a large table never sits in memory. It starts
 * with `schema`, `source`, `start_ns`, `window_ns`, `lost_events` and `notes`.
 */
struct json_document {
	FILE *file;
	bool first_item;
};

struct json_document json_document_begin(const struct output *out, const struct summary *summary);
/* For a view that may add notes while it writes. */
struct json_document json_document_begin_without_notes(const struct output *out,
						       const struct summary *summary);
void json_document_notes(struct json_document *document, const struct model *model);
/* With only `schema`, for a report that is not of one source. */
struct json_document json_document_open(const struct output *out);
/* These two take over the value, which may be NULL for null. */
void json_document_member(struct json_document *document, const char *key,
			  struct json_object *value);
void json_document_item(struct json_document *document, struct json_object *value);
void json_document_begin_array(struct json_document *document, const char *key);
void json_document_end_array(struct json_document *document);
/* A whole array, of one object per row. */
void json_document_rows(struct json_document *document, const char *key, const struct table *table,
			struct rows rows);
void json_document_end(struct json_document *document);
