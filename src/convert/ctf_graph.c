#include "convert/ctf_graph.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

#define BATCHES_PER_READ 128

static struct error *take_error(const char *what)
{
	const bt_error *error = bt_current_thread_take_error();
	const char *cause = "unknown cause";

	if (error && bt_error_get_cause_count(error))
		cause = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));

	AUTO_FREE char *line = xstrndup(cause, min_u64(strcspn(cause, "\n"), 240));

	for (char *root; (root = strstr(line, CTF_ROOT "/"));)
		memmove(root, root + strlen(CTF_ROOT "/"), strlen(root + strlen(CTF_ROOT)));

	struct error *result = error_new("%s (%s)", what, line);

	if (error)
		bt_error_release(error);
	return result;
}

/* Only from the system's own folder: never from the environment or the home folder. */
struct error *ctf_graph_open(struct ctf_graph *graph)
{
	setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", true);
	if (bt_plugin_find("ctf", BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &graph->plugin))
		return error_new(
			"babeltrace's plugin \"ctf\" is missing; install the package babeltrace2");
	/* From babeltrace 2.1 on, only a graph of protocol version 1 can read CTF 2. */
	graph->graph = bt_graph_create(min_u64(bt_get_maximal_mip_version(), 1));
	return graph->graph ? NULL : take_error("cannot set up babeltrace");
}

void ctf_graph_close(struct ctf_graph *graph)
{
	bt_graph_put_ref(graph->graph);
	bt_plugin_put_ref(graph->plugin);
	vec_free(&graph->ports);
}

static bt_graph_simple_sink_component_initialize_func_status add_port(bt_message_iterator *iterator,
								      void *context)
{
	struct ctf_graph *graph = context;

	vec_push(&graph->ports, (struct ctf_port){ .iterator = iterator });
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_INITIALIZE_FUNC_STATUS_OK;
}

static struct ctf_port *furthest_behind(const struct ctf_graph *graph)
{
	struct ctf_port *found = NULL;

	vec_each(port, &graph->ports) {
		if (port->iterator && (!found || port->time_ns < found->time_ns))
			found = port;
	}
	return found;
}

/* Each stream has a sink, and whichever of them is run reads from the stream that is behind. */
static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *own,
								  void *context)
{
	struct ctf_graph *graph = context;
	struct ctf_port *port = furthest_behind(graph);
	bt_message_array_const messages;
	uint64_t count = 0;

	if ((graph->ended = !port))
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;

	bt_message_iterator_next_status status =
		bt_message_iterator_next(port->iterator, &messages, &count);

	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
		port->iterator = NULL;
	else if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	for (u64 i = 0; port->iterator && i < count; i++) {
		port->time_ns = ctf_events_add(graph->events, messages[i]) ?: port->time_ns;
		bt_message_put_ref(messages[i]);
	}
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

struct error *ctf_graph_read(struct ctf_graph *graph)
{
	graph->ended |= !graph->has_sinks; /* babeltrace aborts if such a graph is run */
	for (int i = 0; i < BATCHES_PER_READ && !graph->ended; i++) {
		if (bt_graph_run_once(graph->graph) != BT_GRAPH_RUN_ONCE_STATUS_OK)
			return take_error("a CTF stream is cut short or damaged");
	}
	return NULL;
}

/* Its metadata is a sequence of JSON texts, of which the first is the preamble. */
static bool is_ctf_2(const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/metadata", folder);
	char head[256];
	ssize_t size = file_read_at(AT_FDCWD, path, head, sizeof(head));

	return size > 0 && memmem(head, size, "\"preamble\"", strlen("\"preamble\""));
}

static struct error *explain_refusal(const char **folders, size_t count)
{
	if (count > 1) {
		bt_current_thread_clear_error();
		return error_new("cannot read the %zu traces in this folder as one; pass one of "
				 "them, such as its subfolder .%s",
				 count, folders[0] + strlen(CTF_ROOT));
	}
	if (!bt_version_get_minor() && is_ctf_2(folders[0])) {
		bt_current_thread_clear_error();
		return error_new(
			"this trace is in CTF 2; build the converter with babeltrace 2.1 or later");
	}
	return take_error("the CTF trace is cut short or damaged");
}

static const bt_component_source *add_source(struct ctf_graph *graph, const char **folders,
					     size_t count)
{
	const bt_component_class_source *class =
		bt_plugin_borrow_source_component_class_by_name_const(graph->plugin, "fs");
	const bt_component_source *source = NULL;
	bt_value *parameters = bt_value_map_create(), *inputs;
	bool failed = !class || !parameters ||
		      bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);

	for (size_t i = 0; i < count; i++)
		failed = failed || bt_value_array_append_string_element(inputs, folders[i]);
	failed = failed || bt_graph_add_source_component(
				   graph->graph, class, text_number(graph->components++).s,
				   parameters, BT_LOGGING_LEVEL_NONE, &source);
	bt_value_put_ref(parameters);
	return failed ? NULL : source;
}

struct error *ctf_graph_add(struct ctf_graph *graph, const char **folders, size_t count)
{
	const bt_component_source *source = add_source(graph, folders, count);
	const bt_component_sink *sink;

	if (!source)
		return explain_refusal(folders, count);
	for (u64 i = 0; i < bt_component_source_get_output_port_count(source); i++) {
		if (bt_graph_add_simple_sink_component(graph->graph,
						       text_number(graph->components++).s, add_port,
						       consume, NULL, graph, &sink) ||
		    bt_graph_connect_ports(
			    graph->graph,
			    bt_component_source_borrow_output_port_by_index_const(source, i),
			    bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL))
			return take_error("cannot set up babeltrace");
		graph->has_sinks = true;
	}
	return NULL;
}
