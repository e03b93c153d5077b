/* What a view declares: its name, its options and how to run it. The parser and the help read this.
 */
#pragma once

#include "analysis/summary.h"
#include "capture/live.h"
#include "output/output.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_STRING,	 /* const char * */
	OPTION_STRINGS,	 /* string_vec; repeatable */
	OPTION_GLOBS,	 /* glob_vec; repeatable */
	OPTION_DURATION, /* u64 ns; zero is refused */
	OPTION_OFFSET,	 /* u64 ns; a duration that may be zero */
	OPTION_COUNT,	 /* u64 */
	OPTION_SIZE,	 /* u64 bytes */
	OPTION_CHOICE,	 /* int: the index in `choices` */
	OPTION_IDS,	 /* u32_vec; repeatable */
	OPTION_CPUS,	 /* u32_vec; repeatable */
};

/* A table ends with an entry whose name is NULL. */
struct option_spec {
	const char *name;
	char letter; /* or 0. Taken by shared options: a d h i n o p t u, and I where repeated */
	enum option_type type;
	size_t offset;	      /* in the view's config, or in struct settings */
	const char *argument; /* its name in the help */
	const char *help;
	const char *const *choices; /* the default first, and NULL last */
};

enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

/* The options that views share. */
struct settings {
	char **command; /* after "--", or NULL */
	struct selection selection;
	bool follow;
	bool all_by_default; /* no source means everything, not a usage error */
	const char *input;
	const char *from; /* these two as given, or NULL; the model's filter has the offsets */
	const char *to;
	u64 duration_ns; /* 0 if not given */
	const char *user;
	int backend;
	u64 poll_ns;
	u64 buffer_bytes;
	string_vec spans;
	string_vec binaries;
	const char *span_log;

	const char *output; /* or NULL */
	bool json;
	bool csv;
	int color;
	int by;		 /* enum group_by */
	u64 top;	 /* NEVER if not given; 0 for all */
	u64 interval_ns; /* 0 if not given */
	string_vec fail_if;
	string_vec operands; /* of a view that takes them */
};

/* The sets of shared options that a view takes. */
enum takes {
	TAKES_LIVE = BIT(0),	/* -- CMD, the selectors, -d, -u, --backend, --poll, --buffer */
	TAKES_INPUT = BIT(1),	/* -i, --from, --to */
	TAKES_OUTPUT = BIT(2),	/* -o */
	TAKES_FORMATS = BIT(3), /* --json, --csv */
	TAKES_COLOR = BIT(4),
	TAKES_BY = BIT(5),
	TAKES_TOP = BIT(6),
	TAKES_INTERVAL = BIT(7),  /* -I */
	TAKES_NO_SOURCE = BIT(8), /* which then means -a */
	TAKES_SPANS = BIT(12),	  /* --span, --binary */
	TAKES_SPAN_LOG = BIT(13), /* --spans; with TAKES_SPANS, for a view that keeps the model */
	TAKES_FAIL_IF = BIT(14),  /* the view passes its rows to budget_check */
	TAKES_SOURCE = TAKES_LIVE | TAKES_INPUT,
	TAKES_TABLE = TAKES_OUTPUT | TAKES_FORMATS | TAKES_COLOR,
};

struct session;

struct view {
	const char *name;
	const char *question; /* one line, for the list of views */
	const char *about;    /* a paragraph or two for its --help, already wrapped; may be NULL */
	const char *examples; /* indented lines for its --help */
	const char *operands; /* "OLD NEW", for a view that takes those instead of a source */
	u32 takes;
	const struct option_spec *options; /* its own, or NULL */
	const void *defaults;		   /* its config before parsing; NULL for zeroes */
	size_t config_size;
	/* Calls session_open and session_run, then reports. The caller closes the session. */
	struct error *(*run)(struct session *session, const void *config);
};
