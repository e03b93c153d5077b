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
	u32 abandoned; /* times that it was left on a CPU, as far as the trace shows */
	bool on_cpu;
	bool departs;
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
	VEC(struct edge) holes; /* from the last to arrive, to the one that leaves */
	size_t unseen_arrivals;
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

/* Without CPU numbers, a hole shows as a thread that arrives or leaves twice in a row. */
static void check_sides(struct graph *graph, struct edge edge, bool has_cpu)
{
	bool unseen_arrival = edge.from->departs && !edge.from->on_cpu && !edge.from->idle;

	graph->unseen_arrivals += unseen_arrival;
	if (!has_cpu && unseen_arrival)
		vec_push(&graph->holes, (struct edge){ edge.from, edge.from });
	if (!has_cpu && edge.to->on_cpu && !edge.to->idle)
		vec_push(&graph->holes, (struct edge){ edge.to, edge.to });
	edge.to->abandoned += !has_cpu;
	edge.from->departs = edge.to->on_cpu = true;
	edge.from->on_cpu = false;
}

static void build(struct graph *graph, struct map *aliases, const tracepoint_vec *sorted)
{
	AUTO_VEC VEC(struct node *) holders = {};

	vec_each(tp, sorted) {
		if (tp->kind == TP_LOST && tp->cpu != CPU_NONE)
			*vec_slot(&holders, tp->cpu) = NULL;
		if (tp->kind != TP_SWITCH)
			continue;

		struct edge edge = { count_node(graph, aliases, tp->tid, tp->comm),
				     count_node(graph, aliases, tp->other_tid, tp->other_comm) };

		vec_push(&graph->edges, edge);
		graph->idle_departures += edge.from->idle;
		graph->idle_arrivals += edge.to->idle;
		check_sides(graph, edge, tp->cpu != CPU_NONE);
		if (tp->cpu == CPU_NONE)
			continue;

		struct node **holder = vec_slot(&holders, tp->cpu);

		if (*holder && (*holder)->alias.tid != tp->tid) {
			vec_push(&graph->holes, (struct edge){ *holder, edge.from });
			(*holder)->abandoned++;
		}
		*holder = edge.to;
	}
	vec_each(hole, &graph->holes) {
		hole->from->holes++;
		hole->to->holes += hole->to != hole->from;
	}
}

/* Per-task events fire only in the traced threads, so all others arrive and never leave. */
static bool looks_per_task(const struct graph *graph, const struct map *aliases)
{
	size_t holes = graph->holes.len, dead_ends = 0, unseen = graph->unseen_arrivals;

	map_each(struct node, node, aliases)
		dead_ends += node->departs ? 0 : node->abandoned;
	return (holes >= 4 && graph->idle_arrivals >= 4 && holes * 2 >= graph->idle_arrivals) ||
	       (unseen * 20 >= graph->edges.len && unseen && dead_ends * 4 >= unseen * 3 &&
		(unseen >= 3 || unseen * 3 >= graph->edges.len));
}

/* A matching thread can border on a hole too, when it takes or gives up the matching name. */
static bool is_broken(const struct node *node)
{
	return node->idle || node->holes * 5 > node->switches;
}

/* Whether one thread, beside which there is no hole, takes part in every switch. */
static bool is_hub(const struct graph *graph, const struct node *node)
{
	return !node->idle && !node->holes && node->switches == graph->edges.len;
}

static bool looks_filtered(const struct graph *graph, u64 unread_lines)
{
	size_t impossible = 0, explained = 0, between_bystanders = 0, holes = graph->holes.len;

	if (holes >= 2 && graph->edges.len >= 6 && !unread_lines &&
	    (is_hub(graph, graph->edges.at->from) || is_hub(graph, graph->edges.at->to)))
		return true;
	vec_each(edge, &graph->edges) {
		impossible += is_broken(edge->from) && is_broken(edge->to);
		explained += is_broken(edge->from) && edge->from->holes;
	}
	vec_each(hole, &graph->holes)
		between_bystanders += is_broken(hole->from) && is_broken(hole->to);
	return holes >= 4 && holes * 50 >= graph->edges.len && unread_lines * 2 < holes &&
	       impossible * 4 <= holes && explained * 2 >= holes && between_bystanders * 2 >= holes;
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

void scope_find(struct survey *survey, const tracepoint_vec *sorted, const struct hints *hints)
{
	struct graph graph = {};

	build(&graph, &survey->aliases, sorted);
	/* Per-task events never fire in the idle task. */
	if (!graph.idle_departures &&
	    (hints->per_task || looks_per_task(&graph, &survey->aliases))) {
		survey->scope = SCOPE_PER_TASK;
	} else if (hints->filtered || looks_filtered(&graph, hints->unread_lines)) {
		survey->scope = SCOPE_FILTERED;
		mark_complete(&graph);
	}
	if (survey->scope != SCOPE_FILTERED)
		map_free(&survey->aliases);
	vec_free(&graph.edges);
	vec_free(&graph.holes);
}

enum coverage survey_coverage(const struct survey *survey, u32 tid, const char *comm)
{
	struct alias alias = alias_of(tid, comm);
	const struct node *node = map_find_key(&survey->aliases, &alias, sizeof(alias));

	if (!node)
		return tid == TID_IDLE ? COVERAGE_PARTIAL : COVERAGE_UNSEEN;
	return node->complete ? COVERAGE_COMPLETE : COVERAGE_PARTIAL;
}
