#include "views/top/thread_probe.h"

enum { MAX_BYSTANDERS = 20000 };

struct thread_probe {
	struct source *source;
	u32 tid;
	struct model *model;
	struct thread_monitor *thread_monitor;
	bool finished;
};

struct error *thread_probe_open(u32 tid, enum backend_choice backend, struct thread_probe **out)
{
	struct thread_probe *probe = NEW(struct thread_probe);
	const struct capture_request request = { .selection.tids = { &probe->tid, 1, 1 },
						 .backend = backend,
						 .want = WANT_CAUSES };

	probe->tid = tid;

	struct error *error = live_open(&request, &probe->source) ?: live_start(probe->source);

	if (error) {
		if (probe->source)
			probe->source->close(probe->source);
		free(probe);
		return error;
	}
	probe->model = model_new(&probe->source->info, NULL);
	probe->thread_monitor = thread_monitor_new(probe->model, tid);
	*out = probe;
	return NULL;
}

struct error *thread_probe_pump(struct thread_probe *probe)
{
	struct source *source = probe->source;

	if (probe->finished)
		return NULL;
	TRY(source->pump(source, &probe->model->sink));
	if (!source->done)
		return NULL;
	probe->finished = true;
	TRY(source->finish(source, &probe->model->sink));
	model_finish(probe->model);
	live_detach(source);
	return NULL;
}

struct error *thread_probe_read(struct thread_probe *probe, struct thread_detail *thread_detail)
{
	if (!probe->finished)
		TRY(probe->source->snapshot(probe->source, &probe->model->sink));
	thread_detail_free(thread_detail);
	*thread_detail = thread_monitor_read(probe->thread_monitor);
	return NULL;
}

bool thread_probe_is_full(const struct thread_probe *probe)
{
	return !probe->finished && probe->model->threads.len > MAX_BYSTANDERS;
}

void thread_probe_close(struct thread_probe *probe)
{
	if (!probe)
		return;
	model_free(probe->model);
	thread_monitor_free(probe->thread_monitor);
	probe->source->close(probe->source);
	free(probe);
}
