/* The tree that flame.c builds and flame_svg.c draws. */
#pragma once

#include "base/text.h"
#include "output/flame.h"

/* Classes in flame.css. */
enum box_kind {
	KIND_GROUP = 'g',
	KIND_USER = 'u',
	KIND_KERNEL = 'k',
	KIND_WAIT = 'w',
	KIND_UNKNOWN = 'x',
	KIND_IDLE = 'i', /* the box that holds all waits for work */
	KIND_GREW = 'm',
	KIND_SHRANK = 'l',
};

struct box {
	const char *name;
	enum box_kind kind;
	u64 ns;
	u64 old_ns;		   /* in a differential graph */
	u64 state_ns[STATE_COUNT]; /* all CPU wait is STATE_RUNNABLE */
	u64 samples;
	VEC(struct box *) children;
};

struct flame {
	struct box root;
	struct map boxes; /* parent, name and kind -> struct box */
	struct map names;
	u64 least_ns;			/* of a box that is drawn */
	VEC(const struct box *) labels; /* one undrawn box for each name and kind */
	struct map label_numbers;	/* name and kind -> its place in `labels`, from 1 */
	FILE *file;
	bool by_state;
	bool names_states; /* it has running time beside waits */
	bool compared;
	bool adding_old; /* these two apply to the profile that is being added */
	double scale;
};
