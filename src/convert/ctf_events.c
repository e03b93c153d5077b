#include "convert/ctf_events.h"

#include <stdint.h>

#include "base/text.h"

#define ABSENT (-1)
#define LTTNG_PRIO_OFFSET 100

/* Indexes of a class's payload members. */
struct ctf_class {
	bool known;
	enum tracepoint_kind kind;
	int roles[ROLE_COUNT];
	int cpu; /* these three are in perf's CTF */
	int flags;
	int current;
	u32 marker_name;
};

struct ctf_stream {
	bool known;
	bool user_space;
	bool has_cpu;
	u32 cpu;
	int64_t offset_ns; /* of its clock, from the Unix epoch */
};

void ctf_events_free(struct ctf_events *events)
{
	map_free(&events->classes);
	map_free(&events->streams);
}

static char *text_of(const bt_trace *trace, const char *key)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, key);

	return value && bt_value_is_string(value) ? xstrndup(bt_value_string_get(value), 256)
						  : NULL;
}

static u32 version_part(const bt_trace *trace, const char *key)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, key);

	return value && bt_value_is_signed_integer(value)
		       ? min_u64(bt_value_integer_signed_get(value), 999)
		       : 0;
}

/* LTTng works out prev_state itself, and for two years did not follow Linux 4.14 in that. */
static enum encoding lttng_encoding(const bt_trace *trace, u32 kernel)
{
	u32 tracer =
		RELEASE(version_part(trace, "tracer_major"), version_part(trace, "tracer_minor"),
			version_part(trace, "tracer_patchlevel"));

	if (!kernel)
		return ENCODING_UNSURE;
	if (kernel < RELEASE(4, 14, 0))
		return ENCODING_OLD;
	if (tracer < RELEASE(2, 9, 15) ||
	    (tracer >= RELEASE(2, 10, 0) && tracer < RELEASE(2, 10, 12)))
		return ENCODING_RAW;
	return ENCODING_REPORTED;
}

static void describe(struct ctf_events *events, const bt_stream *stream,
		     const bt_clock_class *clock, int64_t offset_ns)
{
	const bt_trace *trace = bt_stream_borrow_trace_const(stream);
	struct source_info *info = &events->reader->info;
	AUTO_FREE char *tracer = text_of(trace, "tracer_name");
	const char *clock_name = bt_clock_class_get_name(clock);

	events->described = true;
	events->lttng = tracer && starts_with(tracer, "lttng");
	info->hostname = text_of(trace, events->lttng ? "hostname" : "host");
	info->kernel = text_of(trace, events->lttng ? "kernel_release" : "release");
	info->machine = text_of(trace, "machine");
	info->clock = clock_name ? xstrndup(clock_name, 64) : NULL;
	info->realtime_offset_ns = offset_ns;
	if (events->lttng)
		events->reader->hints.encoding =
			lttng_encoding(trace, states_release(info->kernel));
}

/* In the trace's own clock. NEVER if it is out of range. */
static u64 time_of(const struct ctf_stream *stream, const bt_clock_snapshot *snapshot)
{
	int64_t ns;

	if (!bt_clock_snapshot_get_ns_from_origin(snapshot, &ns))
		return (u64)ns - stream->offset_ns;
	bt_current_thread_clear_error();
	return NEVER;
}

static bool read_number(const bt_field *field, u32 *number)
{
	bt_field_class_type type = field ? bt_field_get_class_type(field) : 0;

	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		*number = bt_field_integer_signed_get_value(field);
	else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER))
		*number = bt_field_integer_unsigned_get_value(field);
	else
		return false;
	return true;
}

static const bt_field *member(const bt_field *payload, int index)
{
	return index == ABSENT
		       ? NULL
		       : bt_field_structure_borrow_member_field_by_index_const(payload, index);
}

static void learn_member(struct ctf_class *class, const char *name, int index)
{
	enum role role = tracepoint_role_of(class->kind, name);

	if (!strcmp(name, "perf_cpu"))
		class->cpu = index;
	else if (!strcmp(name, "common_flags"))
		class->flags = index;
	else if (!strcmp(name, "common_pid"))
		class->current = index;
	/* LTTng's fork has tids first, and then fields named "pid" that are the processes'. */
	else if (role != ROLE_COUNT && class->roles[role] == ABSENT)
		class->roles[role] = index;
	else if (role == ROLE_TID && class->kind == TP_FORK)
		class->roles[ROLE_PID] = index;
}

static enum tracepoint_kind kind_of(const char *name, bool user_space)
{
	/* The tracer describes each process and its libraries with events of its own. */
	if (user_space)
		return starts_with(name, "lttng_ust_statedump:") ||
				       starts_with(name, "lttng_ust_lib:")
			       ? TP_NONE
			       : TP_USER_EVENT;
	if (strchr(name, ':') && (starts_with(name, "probe") || starts_with(name, "sdt_")))
		return TP_PROBE;
	return tracepoint_kind_of(name, strlen(name));
}

static const struct ctf_class *class_of(struct ctf_events *events,
					const bt_event_class *event_class, bool user_space)
{
	struct ctf_class *class =
		map_slot(&events->classes, (uintptr_t)event_class, sizeof(*class));

	if (class->known)
		return class;

	const char *name = bt_event_class_get_name(event_class);
	const bt_field_class *payload =
		bt_event_class_borrow_payload_field_class_const(event_class);

	*class = (struct ctf_class){
		.known = true, .cpu = ABSENT, .flags = ABSENT, .current = ABSENT
	};
	if (name && (payload || user_space))
		class->kind = kind_of(name, user_space);
	if (class->kind >= TP_PROBE)
		class->marker_name =
			markers_name_probe(trace_markers(events->trace), name, strlen(name));
	for (int role = 0; role < ROLE_COUNT; role++)
		class->roles[role] = ABSENT;
	for (u64 i = 0;
	     class->kind && !user_space && i < bt_field_class_structure_get_member_count(payload);
	     i++)
		learn_member(
			class,
			bt_field_class_structure_member_get_name(
				bt_field_class_structure_borrow_member_by_index_const(payload, i)),
			i);
	return class;
}

static void read_payload(struct ctf_events *events, const struct ctf_class *class,
			 const bt_field *payload, struct tracepoint *tp)
{
	u32 number;

	for (int role = 0; role < ROLE_COMM; role++)
		read_number(member(payload, class->roles[role]), &tp->numbers[role]);
	for (int role = ROLE_COMM; role < ROLE_COUNT; role++) {
		const bt_field *field = member(payload, class->roles[role]);

		if (!field || bt_field_get_class_type(field) != BT_FIELD_CLASS_TYPE_STRING)
			continue;

		const char *text = bt_field_string_get_value(field);

		tracepoint_set_name(tp, role, text, COMM_SIZE);
		if (tp->kind == TP_IRQ_ENTRY)
			trace_name_irq(events->trace, tp->value, text, strlen(text));
	}
	if (read_number(member(payload, class->cpu), &number))
		tp->cpu = min_u64(number, MAX_CPUS);
	if (read_number(member(payload, class->flags), &number))
		tp->context = tracepoint_context(number);
	read_number(member(payload, class->current), &tp->current);
}

/* Old modules leave a wakeup's priority as it is, so only a switch's can be relied on. */
static void restore_priorities(struct tracepoint *tp)
{
	tp->prio = tp->kind == TP_SWITCH ? (s32)((u32)tp->prio + LTTNG_PRIO_OFFSET) : PRIO_NONE;
	tp->other_prio = (s32)((u32)tp->other_prio + LTTNG_PRIO_OFFSET);
}

static struct ctf_stream *stream_of(struct ctf_events *events, const bt_stream *stream)
{
	struct ctf_stream *known = map_slot(&events->streams, (uintptr_t)stream, sizeof(*known));

	if (known->known)
		return known;

	const bt_clock_class *clock = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));
	AUTO_FREE char *domain = text_of(bt_stream_borrow_trace_const(stream), "domain");

	known->known = true;
	known->user_space = domain && !strcmp(domain, "ust");
	if (clock && bt_clock_class_cycles_to_ns_from_origin(clock, 0, &known->offset_ns))
		bt_current_thread_clear_error();
	if (clock && !known->user_space && !events->described)
		describe(events, stream, clock, known->offset_ns);
	return known;
}

/* It is there after `lttng add-context -u -t vtid`. */
static void read_user_tid(const bt_event *event, struct tracepoint *tp)
{
	const bt_field *context = bt_event_borrow_common_context_field_const(event);

	if (context)
		read_number(bt_field_structure_borrow_member_field_by_name_const(context, "vtid"),
			    &tp->current);
}

static u64 add_event(struct ctf_events *events, const bt_message *message)
{
	const bt_event *event = bt_message_event_borrow_event_const(message);
	const struct ctf_stream *stream = stream_of(events, bt_event_borrow_stream_const(event));
	const struct ctf_class *class =
		class_of(events, bt_event_borrow_class_const(event), stream->user_space);
	struct tracepoint tp = tracepoint_blank(class->kind);

	if (!bt_message_event_borrow_stream_class_default_clock_class_const(message))
		return 0;
	tp.time_ns = time_of(stream, bt_message_event_borrow_default_clock_snapshot_const(message));
	if (class->kind == TP_NONE) {
		if (!stream->user_space)
			trace_add_other(events->trace, tp.time_ns, CPU_NONE, TID_NONE);
		return tp.time_ns;
	}
	if (stream->has_cpu)
		tp.cpu = min_u64(stream->cpu, MAX_CPUS);
	if (stream->user_space)
		read_user_tid(event, &tp);
	else
		read_payload(events, class, bt_event_borrow_payload_field_const(event), &tp);
	if (events->lttng)
		restore_priorities(&tp);
	if (class->marker_name)
		tp.value = class->marker_name;
	trace_add(events->trace, &tp);
	return tp.time_ns;
}

static void add_packet(struct ctf_events *events, const bt_packet *packet)
{
	struct ctf_stream *stream = stream_of(events, bt_packet_borrow_stream_const(packet));
	const bt_field *context = bt_packet_borrow_context_field_const(packet);

	stream->has_cpu =
		context &&
		read_number(bt_field_structure_borrow_member_field_by_name_const(context, "cpu_id"),
			    &stream->cpu);
}

static void add_loss(struct ctf_events *events, const bt_stream *stream, u64 until_ns, u64 count)
{
	const struct ctf_stream *known = stream_of(events, stream);

	if (known->user_space)
		events->user_losses++;
	else
		trace_add_loss(events->trace, known->has_cpu ? known->cpu : CPU_NONE, until_ns,
			       count);
}

/* A packet only counts the events that were dropped since the end of the one before. */
static void add_discarded_events(struct ctf_events *events, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
	u64 until_ns = NEVER;
	uint64_t count;

	if (bt_message_discarded_events_get_count(message, &count) !=
	    BT_PROPERTY_AVAILABILITY_AVAILABLE)
		count = 0;
	if (bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		until_ns =
			time_of(stream_of(events, stream),
				bt_message_discarded_events_borrow_end_default_clock_snapshot_const(
					message));
	add_loss(events, stream, until_ns, count);
}

u64 ctf_events_add(struct ctf_events *events, const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		return add_event(events, message);
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		add_packet(events, bt_message_packet_beginning_borrow_packet_const(message));
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		add_discarded_events(events, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		add_loss(events, bt_message_discarded_packets_borrow_stream_const(message), NEVER,
			 0);
		break;
	default:
		break;
	}
	return 0;
}
