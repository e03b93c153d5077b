#include "views/top/thread_probe.h"

enum { MAX_BYSTANDERS = 20000 };

struct thread_probe {
	struct source *source;
	struct filter filter;
	struct model *model;
	struct thread_monitor *thread_monitor;
	bool finished;
};

struct error *thread_probe_open(u32 tid, enum backend_choice backend, struct thread_probe **out)
{
	const struct live_spec spec = { .tids = { &tid, 1, 1 },
					.backend = backend,
					.want = WANT_CAUSES };
	struct source *source;

	TRY(live_open(&spec, &source));

	struct error *error = live_start(source);

	if (error) {
		source->close(source);
		return error;
	}

	struct thread_probe *probe = NEW(struct thread_probe);

	probe->source = source;
	probe->filter.to_ns = NEVER;
	probe->model = model_new(&source->info, &probe->filter);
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
	*thread_detail = thread_monitor_thread_detail(probe->thread_monitor);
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
