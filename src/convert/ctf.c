/* Reads a kernel trace in CTF, from LTTng or from `perf data convert`, through libbabeltrace2. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "convert/convert.h"
#include "convert/ctf_events.h"

#define ROOT "/proc/self/cwd" /* a path that needs no rights to the folders above */
#define MAX_DEPTH 5
#define MAX_ENTRIES 50000 /* that are looked at in search of a trace */
#define RUNS_PER_READ 128

struct ctf {
	struct reader reader;
	struct ctf_events events;
	bt_graph *graph;
};

/* A search of the given folder. */
struct finds {
	struct map pool;
	string_vec traces; /* the chunks of a rotated session are several */
	string_vec files;
	u64 bytes;
	bool user_space;
};

static struct error *take_error(const char *what)
{
	const bt_error *error = bt_current_thread_take_error();
	const char *cause = "unknown cause";

	if (error && bt_error_get_cause_count(error))
		cause = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));

	AUTO_FREE char *line = xstrndup(cause, min_u64(strcspn(cause, "\n"), 240));

	for (char *root; (root = strstr(line, ROOT "/"));)
		memmove(root, root + strlen(ROOT "/"), strlen(root + strlen(ROOT)));

	struct error *result = error_new("%s (%s)", what, line);

	if (error)
		bt_error_release(error);
	return result;
}

static void consider(struct finds *finds, FTS *walk, FTSENT *entry)
{
	if (entry->fts_info == FTS_D && entry->fts_level && !strcmp(entry->fts_name, "ust")) {
		finds->user_space = true;
		fts_set(walk, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_D && entry->fts_level >= MAX_DEPTH) {
		fts_set(walk, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_F) {
		vec_push(&finds->files, map_intern(&finds->pool, entry->fts_path));
		finds->bytes += entry->fts_statp->st_blocks * 512;
		if (strcmp(entry->fts_name, "metadata") != 0)
			return;

		AUTO_FREE char *folder =
			xstrndup(entry->fts_path, entry->fts_pathlen - strlen("/metadata"));

		vec_push(&finds->traces, map_intern(&finds->pool, folder));
	}
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *search(struct finds *finds)
{
	char *roots[] = { ROOT, NULL };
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
	if (finds->user_space)
		return error_new("this LTTng session has no kernel trace; record one with `lttng "
				 "enable-event -k 'sched_*'`");
	return error_new("no CTF trace (a folder with a file named metadata) in this folder");
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *context)
{
	bt_message_array_const messages;
	uint64_t count;

	switch (bt_message_iterator_next(iterator, &messages, &count)) {
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
		break;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	default:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	}
	for (u64 i = 0; i < count; i++) {
		ctf_events_add(context, messages[i]);
		bt_message_put_ref(messages[i]);
	}
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

/* Its metadata is a sequence of JSON texts, of which the first is the preamble. */
static bool is_ctf_2(const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/metadata", folder);
	char head[256];
	ssize_t size = file_read_at(AT_FDCWD, path, head, sizeof(head));

	return size > 0 && memmem(head, size, "\"preamble\"", strlen("\"preamble\""));
}

static struct error *add_source(bt_graph *graph, const bt_plugin *plugin, const string_vec *traces,
				const bt_component_source **source)
{
	const bt_component_class_source *class =
		bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs");
	bt_value *parameters = bt_value_map_create(), *inputs;
	bool failed = !class || !parameters ||
		      bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);

	vec_each(path, traces)
		failed = failed || bt_value_array_append_string_element(inputs, *path);
	failed = failed || bt_graph_add_source_component(graph, class, "source", parameters,
							 BT_LOGGING_LEVEL_NONE, source);
	bt_value_put_ref(parameters);
	if (!failed)
		return NULL;
	if (traces->len > 1) {
		bt_current_thread_clear_error();
		return error_new("cannot read the %zu traces in this folder as one; pass one of "
				 "them, such as its subfolder .%s",
				 traces->len, traces->at[0] + strlen(ROOT));
	}
	if (traces->len && !bt_version_get_minor() && is_ctf_2(traces->at[0]))
		return error_new(
			"this trace is in CTF 2; build the converter with babeltrace 2.1 or later");
	return take_error("the CTF trace is cut short or damaged");
}

/* The streams go through a muxer, which has a free input after each connection, to our sink. */
static struct error *build_graph(struct ctf *ctf, const bt_plugin *plugin, const bt_plugin *utils,
				 const string_vec *traces)
{
	const bt_component_class_filter *class =
		bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer");
	const bt_component_source *source = NULL;
	const bt_component_filter *muxer;
	const bt_component_sink *sink;

	if (!(ctf->graph = bt_graph_create(0)) || !class ||
	    bt_graph_add_filter_component(ctf->graph, class, "muxer", NULL, BT_LOGGING_LEVEL_NONE,
					  &muxer) ||
	    bt_graph_add_simple_sink_component(ctf->graph, "sink", NULL, consume, NULL,
					       &ctf->events, &sink))
		return take_error("cannot set up babeltrace");
	TRY(add_source(ctf->graph, plugin, traces, &source));
	for (u64 i = 0; i < bt_component_source_get_output_port_count(source); i++) {
		if (bt_graph_connect_ports(
			    ctf->graph,
			    bt_component_source_borrow_output_port_by_index_const(source, i),
			    bt_component_filter_borrow_input_port_by_index_const(muxer, i), NULL))
			return take_error("cannot set up babeltrace");
	}
	if (bt_graph_connect_ports(
		    ctf->graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
		    bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL))
		return take_error("cannot set up babeltrace");
	return NULL;
}

static struct error *ctf_read(struct reader *reader, struct trace *trace)
{
	struct ctf *ctf = container_of(reader, struct ctf, reader);

	ctf->events.trace = trace;
	confine_progress();
	for (int i = 0; i < RUNS_PER_READ && !reader->done; i++) {
		bt_graph_run_once_status status = bt_graph_run_once(ctf->graph);

		reader->done = status == BT_GRAPH_RUN_ONCE_STATUS_END;
		if (!reader->done && status != BT_GRAPH_RUN_ONCE_STATUS_OK)
			return take_error("a CTF stream is cut short or damaged");
	}
	return NULL;
}

static void ctf_close(struct reader *reader)
{
	struct ctf *ctf = container_of(reader, struct ctf, reader);

	bt_graph_put_ref(ctf->graph);
	ctf_events_free(&ctf->events);
	free(ctf);
}

/* Only from the system's own folder: never from the environment or the home folder. */
static struct error *find_plugin(const char *name, const bt_plugin **plugin)
{
	if (bt_plugin_find(name, BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, plugin))
		return error_new(
			"babeltrace's plugin \"%s\" is missing; install the package babeltrace2",
			name);
	return NULL;
}

static struct error *open_traces(struct ctf *ctf, struct finds *finds)
{
	const bt_plugin *plugin = NULL, *utils = NULL;
	struct error *error = search(finds);

	setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", true);
	error = error ?: find_plugin("ctf", &plugin);
	error = error ?: find_plugin("utils", &utils);
	vec_each(trace, &finds->traces)
		vec_push(&finds->files, *trace);
	error = error ?: confine(&finds->files, finds->bytes);
	error = error ?: build_graph(ctf, plugin, utils, &finds->traces);
	bt_plugin_put_ref(plugin);
	bt_plugin_put_ref(utils);
	return error;
}

struct error *convert_open(struct source **out)
{
	struct ctf *ctf = NEW(struct ctf);
	struct finds finds = {};

	ctf->events.reader = &ctf->reader;
	ctf->reader = (struct reader){ .read = ctf_read, .close = ctf_close, .disorder = 65536 };

	struct error *error = open_traces(ctf, &finds);

	map_free(&finds.pool);
	vec_free(&finds.traces);
	vec_free(&finds.files);
	if (error) {
		ctf_close(&ctf->reader);
		return error;
	}
	ctf->reader.info.kind = xstrdup("ctf");
	return trace_open(&ctf->reader, false, out);
}
