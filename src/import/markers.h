/* An application's own events in a trace: atrace's markers, and the hits of probes. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "import/tracepoint.h"

/* What the hits of a probe become. */
struct probe_role {
	u32 span; /* the name of the span that it begins or ends; 0 for an instant */
	bool ends;
	bool delivered;
};

/* A zeroed one is empty. */
struct marker_table {
	struct map ids;		       /* by name */
	string_vec names;	       /* by id, less 1; owned by `ids` */
	VEC(struct probe_role) probes; /* by id */
	u64 asynchronous;	       /* spans that belong to no thread, and cannot be used */
	u64 counters;
	bool too_many_names;
};

void markers_free(struct marker_table *markers);

/* The TEXT_MARKER id of a name that ends at a NUL or after `size` bytes. */
u32 markers_name(struct marker_table *markers, const char *name, size_t size);
/* The same for a probe's event, such as "probe_app:handle" or "handle__return". */
u32 markers_name_probe(struct marker_table *markers, const char *name, size_t size);
/* Sets the kind and value from text such as "B|12|draw". False if it is no span or instant. */
bool markers_read_atrace(struct marker_table *markers, const char *text, size_t size,
			 struct tracepoint *tp);
/* Turns a TP_PROBE into a span's edge if its return is probed too, and otherwise an instant. */
void markers_resolve_probe(struct marker_table *markers, struct tracepoint *tp);
