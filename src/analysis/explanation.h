/* What the analyses found, gathered per thread or group and ranked by how much it matters. */
#pragma once

#include "analysis/stalls.h"
#include "analysis/summary.h"

/* A thread, or several. Lists are largest first. */
struct subject {
	char *name;	  /* clean text */
	struct owner who; /* what its threads share; an OWNER_THREAD if it is one */
	VEC(const struct summary_row *) members;
	const struct summary_row *row; /* the row of `stat` that it is; NULL if grouped BY_AUTO */
	struct totals totals;
	struct window life; /* from its first thread's start to its last one's end */
	u64 weight_ns;

	struct breakdown behind; /* adds up to the runnable time */
	blocked_on_vec reasons;	 /* adds up to the blocked time */
	bool estimated;		 /* `reasons` comes from samples, and has no counts */
	struct breakdown wakers; /* tagged with the reason */
	struct breakdown interrupts;
	stall_vec waits;
	stall_vec blocks;
	bool followed; /* `path` is filled in, as are those of `blocks` */
	struct path path;
};

struct explanation_request {
	/* BY_AUTO joins threads that are alike: a pool's workers, or the runs of one program. */
	enum group_by by;
	size_t stalls;		   /* per subject */
	size_t followed;	   /* how many subjects get a critical path; 0 for all */
	const struct thread *root; /* whose path to show; NULL to choose */
};

struct explanation {
	struct model *model;
	const struct summary *threads;
	struct summary *groups;	      /* NULL unless grouped by process, name or cgroup */
	VEC(struct subject) subjects; /* weightiest first */
	const struct thread *root;    /* NULL if the source has no wakers, or no threads */
	bool root_chosen;	      /* by the user */
	struct path path;	      /* the root's */
	const struct stall *longest;  /* the root's longest block, or NULL */
};

/* `threads` is of a finished model. Adds notes to the model on what the source cannot give. */
struct explanation *explanation_new(struct evidence *evidence, const struct summary *threads,
				    const struct explanation_request *request);
void explanation_free(struct explanation *explanation);

/* The threads of like names that held up a command most. */
struct bottleneck {
	struct breakdown_item
		who; /* as breakdown_by_stem gives it; its time is 0 if there is no telling */
	struct breakdown_item doing[2]; /* their largest activities, tagged as a path is */
	u64 whole_ns;
	bool followed; /* found on the critical path, rather than judged from totals */
};

struct bottleneck explanation_bottleneck(const struct explanation *explanation);
