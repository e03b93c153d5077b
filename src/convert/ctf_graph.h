/*
 * Reads the streams of some CTF traces through libbabeltrace2, nearly in time order. Its own muxer
 * is not used, because that gives up where a clock steps back.
 */
#pragma once

#include "convert/ctf_events.h"

#define CTF_ROOT "/proc/self/cwd" /* a path that needs no rights to the folders above */

struct ctf_port {
	bt_message_iterator *iterator; /* NULL at its end */
	u64 time_ns;		       /* of its last event */
};

/* A zeroed one, with `events` set, is ready. */
struct ctf_graph {
	struct ctf_events *events;
	const bt_plugin *plugin;
	bt_graph *graph;
	u32 components;
	VEC(struct ctf_port) ports;
	bool has_sinks;
	bool ended;
};

/* Loads the plugin, which needs more rights than reading does. */
MUST_USE struct error *ctf_graph_open(struct ctf_graph *graph);
/* Adds one trace. The chunks of a rotated session are several folders. */
MUST_USE struct error *ctf_graph_add(struct ctf_graph *graph, const char **folders, size_t count);
/* Passes some thousand messages to `events`, and sets `ended` after the last. */
MUST_USE struct error *ctf_graph_read(struct ctf_graph *graph);
void ctf_graph_close(struct ctf_graph *graph);
