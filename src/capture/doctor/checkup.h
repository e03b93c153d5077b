/* What can be measured here, found by trying, and what stands in the way of more. */
#pragma once

#include "base/vec.h"

/* A backend that was really started, on our own thread. */
struct trial {
	const char *name;
	const char *gives;
	char *failure; /* NULL if it works */
};

struct fact {
	const char *name;
	char *value;
};

struct obstacle {
	const char *backend;
	char *cause;
	char *command; /* what removes it; NULL if no command does */
	const char *grants;
};

struct checkup {
	VEC(struct trial) trials; /* best first */
	const char *best;	  /* the one that `auto` takes, or NULL */
	VEC(struct fact) facts;
	VEC(struct obstacle) obstacles;
};

void checkup_run(struct checkup *checkup);
void checkup_free(struct checkup *checkup);
