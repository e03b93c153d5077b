/* Reads one trace through the model and the diagnosis. */
#pragma once

#include "views/diff/run.h"

/* Opens and runs `session`, and fills in `run`, which keeps nothing that the session owns. */
MUST_USE struct error *run_collect(struct run *run, struct session *session,
				   const struct run_request *request);
