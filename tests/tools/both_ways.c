/*
 * Traces a command once, keeping totals in the kernel and sending events as well, and prints two
 * `stat` reports as JSON lines: the kernel's, then the replayed one.
 * With --blink, the switch program is taken off its tracepoint for a moment now and then, which
 * makes the holes that some kernels make by themselves.
 * usage: both_ways [--blink] CMD ARGS
 */
#include <bpf/bpf.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/live.h"
#include "output/stat.h"

struct splitter {
	struct sink sink;
	struct model *kept;
	struct model *replayed;
};

static struct error *split(struct sink *sink, const struct event *events, size_t count)
{
	struct splitter *splitter = container_of(sink, struct splitter, sink);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->kind == EV_TOTALS || event->kind == EV_CLOCK)
			TRY(sink_put(&splitter->kept->sink, event));
		if (event->kind != EV_TOTALS)
			TRY(sink_put(&splitter->replayed->sink, event));
	}
	return NULL;
}

static void print(struct model *model)
{
	model_finish(model);

	AUTO_SUMMARY struct summary *summary = summary_of_threads(model);

	stat_print(&(struct output){ .file = stdout, .format = FORMAT_JSON }, summary,
		   &(struct stat_layout){ 0 });
}

static void blink(void)
{
	for (int link = 3; link < 100; link++) {
		struct bpf_link_info attached = { 0 };
		struct bpf_prog_info program = { 0 };
		u32 link_size = sizeof(attached), program_size = sizeof(program);
		char text[512];

		if (file_read(text, sizeof(text), "/proc/self/fdinfo/%d", link) < 0 ||
		    !strstr(text, "link_id") || bpf_obj_get_info_by_fd(link, &attached, &link_size))
			continue;

		AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(attached.prog_id);

		if (bpf_obj_get_info_by_fd(fd, &program, &program_size) ||
		    strcmp(program.name, "on_switch") != 0)
			continue;
		close(link);
		usleep(20000);

		int again = bpf_raw_tracepoint_open(NULL, fd);

		if (again != link && dup2(again, link) == link)
			close(again);
		return;
	}
}

static struct error *trace(struct source *source, struct splitter *splitter, bool blinks)
{
	TRY(live_start(source));
	for (int round = 0; !source->done; round++) {
		if (blinks && round >= 1 && round <= 5)
			blink();
		poll(&(struct pollfd){ .fd = source->fd, .events = POLLIN }, 1, 50);
		TRY(source->pump(source, &splitter->sink));
	}
	TRY(source->finish(source, &splitter->sink));
	print(splitter->kept);
	print(splitter->replayed);
	return NULL;
}

int main(int argc, char **argv)
{
	bool blinks = argc > 2 && !strcmp(argv[1], "--blink");
	struct capture_request request = { .command = argv + 1 + blinks,
					   .backend = BACKEND_BPF,
					   .want = WANT_EVENTS | WANT_CAUSES | WANT_TOTALS_TOO };
	struct source *source = NULL;
	struct error *error = argc > 1 ? live_open(&request, &source) : error_usage("no command");

	if (source) {
		struct splitter splitter = { { split },
					     model_new(&source->info, NULL),
					     model_new(&source->info, NULL) };

		error = trace(source, &splitter, blinks);
		model_free(splitter.kept);
		model_free(splitter.replayed);
		source->close(source);
	}
	if (!error)
		return 0;
	fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return 1;
}
