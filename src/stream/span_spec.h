/* The value of --span: which probes begin and end a span. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum span_kind {
	SPAN_USDT,	/* usdt:PROVIDER:START,END, or usdt:PROVIDER:NAME for an instant */
	SPAN_FUNCTIONS, /* func:START,END */
	SPAN_CALL,	/* func:NAME and nothrow:NAME */
	SPAN_MARKED,	/* marked and marked:NAME, for schedwhy.h and the markers in a file */
	SPAN_BURST,	/* burst, which needs no probe */
};

struct span_spec {
	const char *text; /* as it was given; borrowed */
	enum span_kind kind;
	bool nothrow; /* the user vouches that no exception leaves the function */
	char *begin;  /* a function, or "PROVIDER:NAME"; NULL for marks and bursts */
	char *end;    /* the same; NULL for a call or an instant */
	char *name;   /* in reports; NULL stands for every marked span */
};

typedef VEC(struct span_spec) span_specs;

/* What a live source is to probe. The strings are borrowed. */
struct span_request {
	span_specs specs;
	string_vec binaries; /* files to probe before any process loads them */
	const char *command; /* the name of the command that is about to run, or NULL */
};

/* Appends to `specs`, which needs freeing even after an error. */
MUST_USE struct error *span_specs_parse(const string_vec *texts, span_specs *specs);
void span_specs_free(span_specs *specs);
/* Whether any of them needs a probe. */
bool span_specs_need_probes(const span_specs *specs);

/* Whether the spans and instants called `name` are those that `spec` asks for. */
bool span_spec_chooses(const struct span_spec *spec, const char *name);
/* Whether an instant, as perf, ftrace or LTTng name a probe's hit, begins or ends such a span. */
bool span_spec_begins_at(const struct span_spec *spec, const char *instant);
bool span_spec_ends_at(const struct span_spec *spec, const char *instant);
