/* The full-screen `top`. It knows no source: the caller feeds it and acts on what it asks for. */
#pragma once

#include "analysis/summary.h"
#include "views/top/list.h"
#include "views/top/screen.h"
#include "views/top/thread_detail.h"

/* The thread that Enter opened. */
struct detail {
	bool open;
	bool ended;
	struct kept_thread kept;
	char *cgroup;
	struct totals totals; /* of the last interval, as are the next two */
	u32 known;
	u64 window_ns;
	/* The caller sets the rest, from a trace of just this thread. */
	bool probed;
	struct thread_detail thread_detail;
	char *no_thread_detail; /* why there is none */
};

struct top {
	/* Keys change these. */
	bool quit;
	bool paused;
	u64 interval_ns;
	struct detail detail;

	const struct model *model;
	struct screen *screen;
	struct list list;
	VEC(char *) findings; /* in words, since their threads may be forgotten */
	bool typing;	      /* keys go to the filter */
	bool helping;
	int help_scroll;
	int page_rows;	    /* these two as last drawn */
	u32 hidden_columns; /* BIT(index in the list's table) */
};

/* Takes over `threads`, which has one row per thread. While paused, it is dropped. */
void top_add_interval(struct top *top, struct summary *threads);
/* Acts on every key that is waiting. */
void top_read_keys(struct top *top);
void top_draw(struct top *top);
/* Frees what `top` holds, and restores the terminal. */
void top_close(struct top *top);

/* One report for a pipe or a file. `limit` is the most rows of text, or 0. */
void top_print(const struct output *out, const struct list *list, size_t limit, bool first);
