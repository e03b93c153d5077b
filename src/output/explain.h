/* The lists and stalls that explanations are made of, as text, JSON and CSV. */
#pragma once

#include "analysis/stalls.h"
#include "analysis/summary.h"
#include "output/table.h"

/*
 * Lines of "title  time  share  words", for the largest few items. `waiter` is who waited behind
 * them, or NULL for a critical path, whose items are tagged with activities.
 */
void breakdown_print(const struct output *out, const struct model *model, const char *title,
		     const struct breakdown *breakdown, const struct owner *waiter, size_t lines);
/* The same for a sorted list, as shares of `whole_ns`. */
void waited_for_print(const struct output *out, const struct model *model,
		      const waited_for_vec *list, u64 whole_ns, bool estimated);
/* Those of the three lists that take a twentieth of `length_ns` or more. */
void explain_print_waits(const struct output *out, const struct model *model,
			 const struct owner *who, u64 length_ns, const struct breakdown *behind,
			 const waited_for_vec *list, const struct path *path);
/* Where a thread waited, what ran meanwhile and where it was woken from. A stack may be 0. */
void explain_print_code(const struct output *out, const struct model *model, u32 stack,
			u32 waker_stack, const struct sample_set *samples);

/* "40.0 ms at +0.010 s" */
void say_stall_moment(strbuf *text, const struct model *model, const struct stall *stall);
/* A stall under its thread's other figures. */
void stall_print_titled(const struct output *out, const struct model *model,
			const struct stall *stall, const char *title, bool name_thread);
/* A stall that stands alone, after the time at which it began. */
void stall_print(const struct output *out, const struct model *model, const struct stall *stall,
		 const char *moment);
void stall_add_json(struct json_object *object, const struct model *model,
		    const struct stall *stall);

enum explain_section {
	WAITED_BEHIND,
	BLOCKED_ON,
	WOKEN_BY,
	INTERRUPTED_BY,
	CRITICAL_PATH,
	WAITED_FOR,
	WAKER
};

extern const char *const explain_section_keys[];

/* Takes the entries of one list, as a JSON array or as rows of CSV. */
struct entry_writer {
	struct explain_entry {
		struct summary_row row; /* first, for the columns of `stat`; set only in CSV */
		const struct model *model;
		enum explain_section section;
		struct breakdown_item item;
		struct blocked_on block;
		bool estimated;
		const char *cgroup; /* clean, as is the next */
		const char *object;
		const struct waited_for *waited_for;
	} entry; /* the one that is being written */
	struct table table;
	const struct output *out; /* NULL for JSON */
	struct json_object *array;
};

struct entry_writer entry_writer_json(const struct model *model, enum explain_section section);
/* Prints the header. Set the entry's first three fields before each list. */
struct entry_writer entry_writer_csv(const struct output *out, struct table identity);
void entries_write_breakdown(struct entry_writer *writer, const struct breakdown *breakdown);
void entries_write_reasons(struct entry_writer *writer, const blocked_on_vec *reasons,
			   bool estimated);
void entries_write_objects(struct entry_writer *writer, const waited_for_vec *list);

struct json_object *entry_json(const struct model *model, enum explain_section section,
			       const struct breakdown_item *item);
struct json_object *waited_behind_json(const struct model *model, const struct breakdown *behind);
struct json_object *waited_for_json(const struct model *model, const waited_for_vec *list);
/* NULL if the path is empty. */
struct json_object *critical_path_json(const struct model *model, const struct path *path);
