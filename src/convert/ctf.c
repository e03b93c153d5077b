/* Reads a kernel trace in CTF, from LTTng or from `perf data convert`, through libbabeltrace2. */
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "convert/convert.h"
#include "convert/ctf_graph.h"

#define MAX_DEPTH 8	  /* user-space traces lie five folders below their session's */
#define MAX_ENTRIES 50000 /* that are looked at in search of a trace */

struct ctf_reader {
	struct trace_reader reader;
	struct ctf_events events;
	struct ctf_graph graph;
};

/* A search of the given folder. */
struct ctf_search {
	struct map pool;
	string_vec traces; /* the chunks of a rotated session are several */
	string_vec user_traces;
	string_vec files;
	u64 bytes;
};

static void consider(struct ctf_search *finds, FTS *walk, FTSENT *entry)
{
	if (entry->fts_info == FTS_D && entry->fts_level >= MAX_DEPTH) {
		fts_set(walk, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_F) {
		vec_push(&finds->files, map_intern(&finds->pool, entry->fts_path));
		finds->bytes += entry->fts_statp->st_blocks * 512;
		if (strcmp(entry->fts_name, "metadata") != 0)
			return;

		AUTO_FREE char *folder =
			xstrndup(entry->fts_path, entry->fts_pathlen - strlen("/metadata"));

		string_vec *traces =
			strstr(entry->fts_path, "/ust/") ? &finds->user_traces : &finds->traces;

		vec_push(traces, map_intern(&finds->pool, folder));
	}
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *search(struct ctf_search *finds)
{
	char *roots[] = { CTF_ROOT, NULL };
	FTS *walk = fchdir(STDIN_FILENO)
			    ? NULL
			    : fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	FTSENT *entry;
	bool denied = false;

	if (!walk)
		return error_errno(errno, "cannot read the folder");
	for (int seen = 0; seen < MAX_ENTRIES && (entry = fts_read(walk)); seen++) {
		denied |= entry->fts_info == FTS_DNR;
		consider(finds, walk, entry);
	}
	fts_close(walk);
	if (finds->traces.len)
		return NULL;
	if (denied)
		return error_new("no readable CTF trace in this folder; check its permissions");
	if (finds->user_traces.len)
		return error_new("this LTTng session has no kernel trace; record one with `lttng "
				 "enable-event -k 'sched_*'`");
	return error_new("no CTF trace (a folder with a file named metadata) in this folder");
}

static struct error *ctf_read(struct trace_reader *reader, struct trace *trace)
{
	struct ctf_reader *ctf = container_of(reader, struct ctf_reader, reader);

	ctf->events.trace = trace;
	confine_progress();
	TRY(ctf_graph_read(&ctf->graph));
	reader->done = ctf->graph.ended;
	return NULL;
}

static void ctf_finish(struct trace_reader *reader, struct trace *trace)
{
	struct ctf_reader *ctf = container_of(reader, struct ctf_reader, reader);

	if (ctf->events.user_losses)
		trace_note(trace,
			   "LTTng dropped user-space events in %s, so some markers are missing.",
			   text_count(ctf->events.user_losses, "place").s);
}

static void ctf_close(struct trace_reader *reader)
{
	struct ctf_reader *ctf = container_of(reader, struct ctf_reader, reader);

	ctf_graph_close(&ctf->graph);
	ctf_events_free(&ctf->events);
	free(ctf);
}

static struct error *open_traces(struct ctf_reader *ctf, struct ctf_search *finds)
{
	TRY(search(finds));
	TRY(ctf_graph_open(&ctf->graph));
	vec_each(folder, &finds->traces)
		vec_push(&finds->files, *folder);
	vec_each(folder, &finds->user_traces)
		vec_push(&finds->files, *folder);
	TRY(confine(&finds->files, finds->bytes));
	TRY(ctf_graph_add(&ctf->graph, finds->traces.at, finds->traces.len));
	vec_each(folder, &finds->user_traces)
		TRY(error_fix(ctf_graph_add(&ctf->graph, folder, 1),
			      "to do without user-space events, pass the folder named kernel"));
	return NULL;
}

struct error *convert_open(struct source **out)
{
	struct ctf_reader *ctf = NEW(struct ctf_reader);
	struct ctf_search finds = {};

	ctf->events.reader = &ctf->reader;
	ctf->reader = (struct trace_reader){ .read = ctf_read,
					     .finish = ctf_finish,
					     .close = ctf_close,
					     .disorder = 65536,
					     .by_cpu = true };
	ctf->graph.events = &ctf->events;

	struct error *error = open_traces(ctf, &finds);
	bool user_events = finds.user_traces.len;

	map_free(&finds.pool);
	vec_free(&finds.traces);
	vec_free(&finds.user_traces);
	vec_free(&finds.files);
	if (error) {
		ctf_close(&ctf->reader);
		return error;
	}
	if (user_events)
		ctf->reader.hints.recorded |= BIT(TP_INSTANT);
	ctf->reader.info.kind = xstrdup("ctf");
	return trace_open(&ctf->reader, false, out);
}
