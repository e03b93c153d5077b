#include "analysis/stalls.h"

struct evidence *evidence_new(struct model *model, struct evidence_request request)
{
	struct evidence *evidence = NEW(struct evidence);

	/* Each reads those before it, which the model therefore calls first. */
	evidence->model = model;
	evidence->blame = blame_new(model, request.stalls);
	if (!request.history_bytes)
		return evidence;
	evidence->locks = locks_new(model, request.history_bytes / 4);
	evidence->blocks = blocks_new(model, evidence->locks, request.stalls);
	evidence->paths =
		paths_new(model, evidence->blocks, evidence->locks, request.history_bytes);
	evidence->stalls = request.stalls ? stalls_new(evidence, request.stalls) : NULL;
	evidence->samples = request.samples_ns ? sample_log_new(model, request.samples_ns) : NULL;
	return evidence;
}

void evidence_settle(struct evidence *evidence)
{
	blame_settle(evidence->blame);
	if (evidence->stalls)
		stalls_sort(evidence->stalls);
}

void evidence_free(struct evidence *evidence)
{
	if (!evidence)
		return;
	if (evidence->samples)
		sample_log_free(evidence->samples);
	stalls_free(evidence->stalls);
	paths_free(evidence->paths);
	blocks_free(evidence->blocks);
	locks_free(evidence->locks);
	blame_free(evidence->blame);
	free(evidence);
}
