/* What the analyses found, gathered per thread or group and ranked by how much it matters. */
#pragma once

#include "analysis/findings.h"

/* A thread, or several. */
struct subject {
	char *name;	  /* clean text */
	struct owner who; /* what its threads share; an OWNER_THREAD if it is one */
	VEC(const struct summary_row *) members;
	const struct summary_row *row; /* the row of `stat` that it is; NULL if grouped BY_AUTO */
	struct totals totals;
	u64 idle_ns;
	u64 unsure_ns; /* in blocks that may be idle or held up */
	u64 working_ns;
	u64 weight_ns;
	const struct finding *finding; /* the first in which it pays */
	bool is_culprit;	       /* of any finding */
};

/* A subject's lists, which are made when it is shown. They are largest first. */
struct subject_lists {
	struct breakdown behind; /* adds up to the runnable time */
	blocked_on_vec reasons;	 /* adds up to the blocked time, as does the next */
	waited_for_vec objects;
	bool estimated; /* those two come from samples, and have no counts */
	struct breakdown wakers;
	struct breakdown interrupts;
	stall_vec waits; /* borrowed */
	stall_vec blocks;
	bool followed; /* `path` is filled in, as are those of `blocks` */
	struct path path;
};

struct explanation_request {
	/* BY_AUTO joins threads that are alike: a pool's workers, or the runs of one program. */
	enum group_by by;
	size_t stalls;		   /* per subject */
	bool all_paths;		   /* every subject's critical path is wanted */
	const struct thread *root; /* whose path to show; NULL to choose */
};

/* The threads of like names that held up a command most. */
struct bottleneck {
	struct breakdown_item
		who; /* as breakdown_by_stem gives it; its time is 0 if there is none */
	struct breakdown_item doing[2]; /* their largest activities, tagged as a path is */
	u64 whole_ns;
	bool followed;		   /* found on the critical path, rather than judged from totals */
	struct sample_set samples; /* of what ran on that path */
};

struct explanation {
	struct model *model;
	struct evidence *evidence;
	struct explanation_request request;
	const struct summary *threads;
	struct summary *groups; /* NULL unless grouped by process, name or cgroup */
	struct findings findings;
	VEC(struct subject) subjects; /* weightiest first */
	const struct thread *root;    /* NULL if the source has no wakers, or no threads */
	struct path path;	      /* the root's */
	struct stall *longest;	      /* the root's longest block, or NULL */
	struct bottleneck bottleneck;
	size_t steps_left; /* for the subjects' paths */
};

/* `threads` is of a finished model. Adds notes to the model on what the source cannot give. */
struct explanation *explanation_new(struct evidence *evidence, const struct summary *threads,
				    const struct explanation_request *request);
void explanation_free(struct explanation *explanation);
/* Follows the root's path, and finds the bottleneck of a command that does one job. */
void explanation_find_bottleneck(struct explanation *explanation);

/* With FOLLOW_CAUSES, the path leaves out the subject's own idle time. */
struct subject_lists subject_lists_of(struct explanation *explanation,
				      const struct subject *subject, enum follow follow);
void subject_lists_free(struct subject_lists *lists);

/* It did next to nothing but wait for work, or for other threads to end. */
static inline bool subject_is_idle(const struct subject *subject)
{
	return !subject->finding && !subject->is_culprit &&
	       subject->weight_ns < totals_wall_ns(&subject->totals) / 50;
}
