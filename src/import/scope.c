/*
 * A hole is a switch from another task than the last one to arrive. A filter keeps each switch
 * that has a matching thread on either side, so only other threads border on holes, and two of
 * those never switch to each other. Lost events leave holes beside any thread.
 */
#include "import/scope.h"

struct node {
	struct alias alias;
	u32 switches;
	u32 holes;
	bool idle;
	bool complete;
};

struct edge {
	struct node *from;
	struct node *to;
};

struct graph {
	VEC(struct edge) edges;
	struct node *recent[256];
	size_t holes;
	size_t idle_arrivals;
	size_t idle_departures;
};

static struct alias alias_of(u32 tid, const char *comm)
{
	struct alias alias = { .tid = tid };

	if (tid != TID_IDLE)
		memcpy(alias.comm, comm, COMM_SIZE);
	return alias;
}

static struct node *count_node(struct graph *graph, struct map *aliases, u32 tid, const char *comm)
{
	struct alias alias = alias_of(tid, comm);
	struct node **recent = &graph->recent[tid % ARRAY_SIZE(graph->recent)];

	if (!*recent || memcmp(&(*recent)->alias, &alias, sizeof(alias)) != 0)
		*recent = map_slot_key(aliases, &alias, sizeof(alias), sizeof(**recent));

	struct node *node = *recent;

	node->alias = alias;
	node->idle = tid == TID_IDLE;
	node->switches++;
	return node;
}

static void build(struct graph *graph, struct map *aliases, const struct queue *queue)
{
	AUTO_VEC VEC(struct node *) holders = {};

	for (size_t i = 0; i < queue_ready(queue); i++) {
		const struct tracepoint *tp = queue_peek(queue, i);

		if (tp->kind == TP_LOST && tp->cpu != CPU_NONE)
			*vec_slot(&holders, tp->cpu) = NULL;
		if (tp->kind != TP_SWITCH)
			continue;

		struct edge edge = { count_node(graph, aliases, tp->tid, tp->comm),
				     count_node(graph, aliases, tp->other_tid, tp->other_comm) };

		vec_push(&graph->edges, edge);
		graph->idle_departures += edge.from->idle;
		graph->idle_arrivals += edge.to->idle;
		if (tp->cpu == CPU_NONE)
			continue;

		struct node **holder = vec_slot(&holders, tp->cpu);

		if (*holder && (*holder)->alias.tid != tp->tid) {
			graph->holes++;
			(*holder)->holes++;
			edge.from->holes++;
		}
		*holder = edge.to;
	}
}

/* A matching thread can border on a hole too, when it takes or gives up the matching name. */
static bool is_broken(const struct node *node)
{
	return node->idle || node->holes * 5 > node->switches;
}

static bool looks_filtered(const struct graph *graph)
{
	size_t impossible = 0, explained = 0;

	vec_each(edge, &graph->edges) {
		impossible += is_broken(edge->from) && is_broken(edge->to);
		explained += is_broken(edge->from) && edge->from->holes;
	}
	return graph->holes >= 4 && graph->holes * 50 >= graph->edges.len &&
	       impossible * 4 <= graph->holes && explained * 2 >= graph->holes;
}

/* One side of each switch matched: the one that is not broken, or else the busier one. */
static void mark_complete(const struct graph *graph)
{
	vec_each(edge, &graph->edges) {
		if (is_broken(edge->from) != is_broken(edge->to))
			(is_broken(edge->from) ? edge->to : edge->from)->complete = true;
	}
	vec_each(edge, &graph->edges) {
		struct node *from = edge->from, *to = edge->to;

		if (from->complete || to->complete || is_broken(from))
			continue;
		from->complete = from->switches * 2 > to->switches;
		to->complete = to->switches * 2 > from->switches;
	}
}

void scope_find(struct survey *survey, const struct queue *queue, const struct hints *hints)
{
	struct graph graph = {};

	build(&graph, &survey->aliases, queue);
	/* Per-task events never fire in the idle task. */
	if (!graph.idle_departures &&
	    (hints->per_task || (graph.holes >= 4 && graph.idle_arrivals >= 4 &&
				 graph.holes * 2 >= graph.idle_arrivals))) {
		survey->scope = SCOPE_PER_TASK;
	} else if (hints->filtered || looks_filtered(&graph)) {
		survey->scope = SCOPE_FILTERED;
		mark_complete(&graph);
	}
	if (survey->scope != SCOPE_FILTERED)
		map_free(&survey->aliases);
	vec_free(&graph.edges);
}

enum coverage survey_coverage(const struct survey *survey, u32 tid, const char *comm)
{
	struct alias alias = alias_of(tid, comm);
	const struct node *node = map_find_key(&survey->aliases, &alias, sizeof(alias));

	if (!node)
		return tid == TID_IDLE ? COVERAGE_PARTIAL : COVERAGE_UNSEEN;
	return node->complete ? COVERAGE_COMPLETE : COVERAGE_PARTIAL;
}
