/* The field numbers are those of Perfetto's ftrace_event_bundle.proto and ftrace_event.proto. */
#include "import/perfetto/bundle.h"

#define MAX_EVENTS (1U << 18) /* in one bundle; the recorder writes some thousands */
/* `timeline` gives the time that it cannot attribute to tasks with tids from here on. */
#define FIRST_STAND_IN_TID 5000000U

enum {
	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	BUNDLE_LOST = 3,
	BUNDLE_COMPACT = 4,
	BUNDLE_CLOCK = 5,
	BUNDLE_ERROR = 8,
	BUNDLE_PREVIOUS_END = 10,
};
enum { EVENT_TIME = 1, EVENT_TID = 2, EVENT_PRINT = 3, EVENT_FLAGS = 5, PRINT_TEXT = 2 };
enum {
	SWITCH_TIMES = 1,
	SWITCH_STATES = 2,
	SWITCH_TIDS = 3,
	SWITCH_PRIOS = 4,
	COMPACT_NAME = 5,
	SWITCH_NAMES = 6,
	WAKING_TIMES = 7,
	WAKING_TIDS = 8,
	WAKING_CPUS = 9,
	WAKING_PRIOS = 10,
	WAKING_NAMES = 11,
	WAKING_FLAGS = 12,
	COMPACT_FIELD_LIMIT,
};

#define SKIP ROLE_COUNT
#define WAKEUP_ROLES                                                    \
	5,                                                              \
	{                                                               \
		ROLE_COMM, ROLE_TID, ROLE_PRIO, ROLE_VALUE, ROLE_TO_CPU \
	}

/* The roles of each event's fields, which are numbered from 1. */
static const struct event_layout {
	u32 number;
	enum tracepoint_kind kind;
	u32 count;
	u8 roles[7];
} layouts[] = {
	{ 4,
	  TP_SWITCH,
	  7,
	  { ROLE_COMM, ROLE_TID, ROLE_PRIO, ROLE_VALUE, ROLE_OTHER_COMM, ROLE_OTHER_TID,
	    ROLE_OTHER_PRIO } },
	{ 20, TP_WAKING, WAKEUP_ROLES },
	{ 17, TP_WAKEUP, WAKEUP_ROLES },
	{ 114, TP_WAKEUP_NEW, WAKEUP_ROLES },
	{ 18, TP_BLOCKED_REASON, 3, { ROLE_TID, SKIP, ROLE_VALUE } },
	{ 24, TP_SOFTIRQ_ENTRY, 1, { ROLE_VALUE } },
	{ 25, TP_SOFTIRQ_EXIT, 1, { ROLE_VALUE } },
	{ 36, TP_IRQ_ENTRY, 2, { ROLE_VALUE, ROLE_COMM } },
	{ 37, TP_IRQ_EXIT, 1, { ROLE_VALUE } },
	{ 235, TP_NEWTASK, 3, { ROLE_TID, ROLE_COMM, ROLE_VALUE } },
	{ 236, TP_RENAME, 3, { ROLE_TID, SKIP, ROLE_COMM } },
	{ 237, TP_EXEC, 3, { SKIP, ROLE_TID, ROLE_OTHER_TID } },
	{ 239, TP_FORK, 4, { ROLE_OTHER_COMM, ROLE_OTHER_TID, ROLE_COMM, ROLE_TID } },
	{ 491, TP_MIGRATE, 5, { ROLE_COMM, ROLE_TID, ROLE_PRIO, ROLE_FROM_CPU, ROLE_TO_CPU } },
	{ 553, TP_TIMER_ENTRY },
	{ 554, TP_TIMER_EXIT },
};

void bundles_free(struct bundles *bundles)
{
	vec_free(&bundles->cpus);
	vec_free(&bundles->events);
	vec_free(&bundles->names);
}

static void set_name(struct tracepoint *tp, enum role role, struct cursor name)
{
	tracepoint_set_name(tp, role, (const char *)name.at, cursor_left(&name));
}

static void read_fields(struct trace *trace, const struct event_layout *layout,
			struct cursor *message, struct tracepoint *tp)
{
	struct wire_field field;

	tp->kind = layout->kind;
	while (wire_next(message, &field)) {
		enum role role =
			field.number - 1 < layout->count ? layout->roles[field.number - 1] : SKIP;

		if (role < ROLE_COMM)
			tp->numbers[role] = field.value;
		else if (role == ROLE_COMM && tp->kind == TP_IRQ_ENTRY)
			trace_name_irq(trace, tp->value, (const char *)field.bytes.at,
				       cursor_left(&field.bytes));
		else if (role != SKIP)
			set_name(tp, role, field.bytes);
	}
}

static void read_payload(struct trace *trace, struct wire_field *payload, struct tracepoint *tp)
{
	if (payload->number == EVENT_PRINT) {
		struct cursor text = wire_find(payload->bytes, PRINT_TEXT).bytes;

		markers_read_atrace(trace_markers(trace), (const char *)text.at, cursor_left(&text),
				    tp);
	}
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].number == payload->number)
			read_fields(trace, &layouts[i], &payload->bytes, tp);
	}
}

/* False if the bundle is full. */
static bool keep(struct bundles *bundles, struct tracepoint *tp)
{
	if (bundles->events.len == MAX_EVENTS)
		return false;
	tp->sequence = bundles->events.len;
	vec_push(&bundles->events, *tp);
	return true;
}

static bool read_event(struct bundles *bundles, struct trace *trace, struct cursor event)
{
	struct tracepoint tp = tracepoint_blank(TP_OTHER);
	struct wire_field field;

	while (wire_next(&event, &field)) {
		if (field.number == EVENT_TIME)
			tp.time_ns = field.value;
		else if (field.number == EVENT_TID)
			tp.current = field.value;
		else if (field.number == EVENT_FLAGS)
			tp.context = tracepoint_context(field.value);
		else
			read_payload(trace, &field, &tp);
		event.overrun |= field.bytes.overrun;
	}
	return !event.overrun && tp.time_ns && keep(bundles, &tp);
}

static bool take_name(const struct bundles *bundles, struct cursor *indexes, enum role role,
		      struct tracepoint *tp)
{
	u64 index = wire_varint(indexes);

	if (index >= bundles->names.len || indexes->overrun)
		return false;
	set_name(tp, role, bundles->names.at[index]);
	return true;
}

/* Each field is an array, and each time is the difference from the one before. */
static bool read_compact_switches(struct bundles *bundles, struct cursor *arrays)
{
	for (u64 time_ns = 0; cursor_left(&arrays[SWITCH_TIMES]);) {
		struct tracepoint tp = tracepoint_blank(TP_SWITCH_IN);

		tp.time_ns = time_ns += wire_varint(&arrays[SWITCH_TIMES]);
		tp.value = wire_varint(&arrays[SWITCH_STATES]);
		tp.other_tid = wire_varint(&arrays[SWITCH_TIDS]);
		tp.other_prio = wire_varint(&arrays[SWITCH_PRIOS]);
		if (arrays[SWITCH_STATES].overrun || arrays[SWITCH_TIDS].overrun ||
		    !take_name(bundles, &arrays[SWITCH_NAMES], ROLE_OTHER_COMM, &tp) ||
		    !keep(bundles, &tp))
			return false;
	}
	return true;
}

static bool read_compact_wakings(struct bundles *bundles, struct cursor *arrays)
{
	for (u64 time_ns = 0; cursor_left(&arrays[WAKING_TIMES]);) {
		struct tracepoint tp = tracepoint_blank(TP_WAKING);

		tp.time_ns = time_ns += wire_varint(&arrays[WAKING_TIMES]);
		tp.tid = wire_varint(&arrays[WAKING_TIDS]);
		tp.to_cpu = wire_varint(&arrays[WAKING_CPUS]);
		tp.prio = wire_varint(&arrays[WAKING_PRIOS]);
		if (cursor_left(&arrays[WAKING_FLAGS]))
			tp.context = tracepoint_context(wire_varint(&arrays[WAKING_FLAGS]));
		if (arrays[WAKING_TIDS].overrun || arrays[WAKING_CPUS].overrun ||
		    !take_name(bundles, &arrays[WAKING_NAMES], ROLE_COMM, &tp) ||
		    !keep(bundles, &tp))
			return false;
	}
	return true;
}

static bool read_compact(struct bundles *bundles, struct cursor compact)
{
	struct cursor arrays[COMPACT_FIELD_LIMIT];
	struct wire_field field;

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
		arrays[i] = cursor_over(NULL, 0, false);
	bundles->names.len = 0;
	while (wire_next(&compact, &field)) {
		if (field.number == COMPACT_NAME && bundles->names.len < MAX_EVENTS)
			vec_push(&bundles->names, field.bytes);
		else if (field.number < COMPACT_FIELD_LIMIT)
			arrays[field.number] = field.bytes;
	}
	return !compact.overrun && read_compact_switches(bundles, arrays) &&
	       read_compact_wakings(bundles, arrays);
}

static int by_time(const void *a, const void *b)
{
	const struct tracepoint *x = a, *y = b;

	return COMPARE(x->time_ns, y->time_ns) ?: COMPARE(x->sequence, y->sequence);
}

/* Completes a compact switch from the one before it. */
static void follow_switch(struct bundle_cpu *cpu, struct tracepoint *tp)
{
	if (tp->kind == TP_SWITCH_IN && cpu->knows_task) {
		tp->kind = TP_SWITCH;
		tp->tid = cpu->tid;
		tp->prio = cpu->prio;
		memcpy(tp->comm, cpu->comm, COMM_SIZE);
	}
	cpu->knows_task = true;
	cpu->tid = tp->other_tid;
	cpu->prio = tp->other_prio;
	memcpy(cpu->comm, tp->other_comm, COMM_SIZE);
}

static void replace_stand_in(u32 *tid)
{
	if (*tid >= FIRST_STAND_IN_TID && *tid != TID_NONE)
		*tid = TID_FOREIGN;
}

static void add_event(struct bundle_cpu *cpu, struct trace *trace, struct tracepoint *tp)
{
	cpu->last_ns = max_u64(cpu->last_ns, tp->time_ns);
	replace_stand_in(&tp->current);
	if (tp->kind == TP_SWITCH || tp->kind == TP_SWITCH_IN) {
		replace_stand_in(&tp->tid);
		replace_stand_in(&tp->other_tid);
		follow_switch(cpu, tp);
	}
	if (tp->kind == TP_RENAME && cpu->tid == (tp->tid == TID_NONE ? tp->current : tp->tid))
		memcpy(cpu->comm, tp->comm, COMM_SIZE);
	if (tp->kind == TP_OTHER)
		trace_add_other(trace, tp->time_ns, tp->cpu, tp->current);
	else
		trace_add(trace, tp);
}

/* What a bundle says besides its events. */
struct bundle_head {
	u64 cpu;
	u64 previous_end_ns;
	bool lost;
	bool damaged;
};

static void read_field(struct bundles *bundles, struct trace *trace, const struct wire_field *field,
		       struct bundle_head *head)
{
	if (field->number == BUNDLE_CPU)
		head->cpu = field->value;
	else if (field->number == BUNDLE_EVENT && !read_event(bundles, trace, field->bytes))
		trace_add_damaged(trace);
	else if (field->number == BUNDLE_COMPACT)
		head->damaged |= !read_compact(bundles, field->bytes);
	else if (field->number == BUNDLE_LOST || field->number == BUNDLE_ERROR)
		head->lost |= field->value || field->number == BUNDLE_ERROR;
	else if (field->number == BUNDLE_CLOCK)
		bundles->other_clock |= field->value != 0;
	else if (field->number == BUNDLE_PREVIOUS_END)
		head->previous_end_ns = field->value;
}

static void lose(struct bundles *bundles, struct trace *trace, size_t cpu)
{
	bundles->cpus.at[cpu].knows_task = false;
	trace_add_loss(trace, cpu, NEVER, 0);
}

void bundles_read(struct bundles *bundles, struct trace *trace, struct cursor bundle,
		  bool after_gap)
{
	struct bundle_head head = { .previous_end_ns = NEVER };
	struct wire_field field;

	bundles->events.len = 0;
	while (wire_next(&bundle, &field))
		read_field(bundles, trace, &field, &head);
	/* Before version 47, a bundle does not say where the one before it ended. */
	for (size_t i = 0; after_gap && head.previous_end_ns == NEVER && i < bundles->cpus.len;
	     i++) {
		if (bundles->cpus.at[i].last_ns)
			lose(bundles, trace, i);
	}
	if (head.cpu >= MAX_CPUS) {
		trace_add_damaged(trace);
		return;
	}

	struct bundle_cpu *cpu = vec_slot(&bundles->cpus, head.cpu);

	if ((head.damaged |= bundle.overrun))
		trace_add_damaged(trace);
	if (head.lost || head.damaged ||
	    (head.previous_end_ns != NEVER && head.previous_end_ns > cpu->last_ns))
		lose(bundles, trace, head.cpu);
	if (head.damaged)
		return;
	vec_sort(&bundles->events, by_time);
	vec_each(tp, &bundles->events) {
		tp->cpu = head.cpu;
		add_event(cpu, trace, tp);
	}
}
