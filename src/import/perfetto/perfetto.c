/* A trace is a run of packets. The field numbers are those of Perfetto's trace_packet.proto. */
#include "import/perfetto/perfetto.h"

#include <zlib.h>
#include <zstd.h>

#include "base/text.h"
#include "import/perfetto/bundle.h"

#define PACKET_TAG 0x0a /* field 1, with a length */
#define MAX_HEAD 11	/* that tag and the length */
#define MAX_PACKET (32U << 20)

enum {
	PACKET_BUNDLE = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_TRUSTED_UID = 3,
	PACKET_CLOCKS = 6,
	PACKET_TIME = 8,
	PACKET_AFTER_GAP = 42,
	PACKET_SYSTEM = 45,
	PACKET_ZLIB = 50,
	PACKET_ZSTD = 133,
};
enum { TREE_PROCESS = 1, TREE_THREAD = 2, PROCESS_PID = 1, PROCESS_PARENT = 2 };
enum { THREAD_TID = 1, THREAD_NAME = 2, THREAD_PID = 3 };
enum { SYSTEM_UNAME = 1, UNAME_RELEASE = 3, UNAME_MACHINE = 4 };
enum { CLOCK_ID = 1, CLOCK_TIME = 2, ID_REALTIME = 1, ID_BOOTTIME = 6 };

struct perfetto_reader {
	struct trace_reader reader;
	struct input *input;
	struct trace *trace;
	struct bundles bundles;
	u8 *unpacked; /* MAX_PACKET bytes */
	u64 unpacked_total;
	s64 realtime_offset_ns;
	u64 skipped; /* packets that were too large */
};

bool perfetto_recognise(struct input *input)
{
	input_has(input, 64);

	size_t size = min_u64(input_ready(input), 64);

	/* Text can start with a newline too, but it has no small numbers among its first bytes. */
	for (size_t i = 1; i < size && *input->at == PACKET_TAG; i++) {
		if (input->at[i] < '\t')
			return true;
	}
	return false;
}

static void read_process_tree(struct trace *trace, struct cursor tree, u64 time_ns)
{
	struct wire_field entry;

	while (wire_next(&tree, &entry)) {
		struct tracepoint tp = tracepoint_blank(TP_PERF_COMM);

		tp.time_ns = time_ns;
		if (entry.number == TREE_PROCESS) {
			tp.tid = tp.pid = wire_find(entry.bytes, PROCESS_PID).value;
			trace_name_parent(trace, tp.pid,
					  wire_find(entry.bytes, PROCESS_PARENT).value);
		} else if (entry.number == TREE_THREAD) {
			struct cursor name = wire_find(entry.bytes, THREAD_NAME).bytes;

			tp.tid = wire_find(entry.bytes, THREAD_TID).value;
			tp.pid = wire_find(entry.bytes, THREAD_PID).value;
			tracepoint_set_name(&tp, ROLE_COMM, (const char *)name.at,
					    cursor_left(&name));
		}
		if (tp.tid != TID_NONE)
			trace_add(trace, &tp);
	}
}

static void set_string(char **string, struct cursor text)
{
	if (!*string && cursor_left(&text))
		*string = xstrndup((const char *)text.at, min_u64(cursor_left(&text), 256));
}

static void read_system(struct source_info *info, struct cursor system)
{
	struct cursor uname = wire_find(system, SYSTEM_UNAME).bytes;

	set_string(&info->kernel, wire_find(uname, UNAME_RELEASE).bytes);
	set_string(&info->machine, wire_find(uname, UNAME_MACHINE).bytes);
}

static void read_clocks(struct perfetto_reader *perfetto, struct cursor snapshot)
{
	u64 times_ns[ID_BOOTTIME + 1] = {};
	struct wire_field clock;

	while (wire_next(&snapshot, &clock)) {
		u64 id = wire_find(clock.bytes, CLOCK_ID).value;

		if (id < ARRAY_SIZE(times_ns))
			times_ns[id] = wire_find(clock.bytes, CLOCK_TIME).value;
	}
	if (!perfetto->realtime_offset_ns && times_ns[ID_REALTIME] && times_ns[ID_BOOTTIME])
		perfetto->realtime_offset_ns = times_ns[ID_REALTIME] - times_ns[ID_BOOTTIME];
}

/* Returns a field of compressed packets, if there is one. */
static struct wire_field read_packet(struct perfetto_reader *perfetto, struct cursor packet)
{
	struct wire_field field, compressed = {};
	struct cursor rest = packet;

	while (wire_next(&rest, &field)) {
		if (field.number == PACKET_BUNDLE) {
			/* The recorder signs each packet. */
			perfetto->reader.hints.exported =
				!wire_find(packet, PACKET_TRUSTED_UID).number;
			bundles_read(&perfetto->bundles, perfetto->trace, field.bytes,
				     wire_find(packet, PACKET_AFTER_GAP).value);
			return compressed;
		}
		if (field.number == PACKET_PROCESS_TREE) {
			read_process_tree(perfetto->trace, field.bytes,
					  wire_find(packet, PACKET_TIME).value);
			return compressed;
		}
		if (field.number == PACKET_SYSTEM)
			read_system(&perfetto->reader.info, field.bytes);
		else if (field.number == PACKET_CLOCKS)
			read_clocks(perfetto, field.bytes);
		else if (field.number == PACKET_ZLIB || field.number == PACKET_ZSTD)
			compressed = field;
	}
	if (rest.overrun)
		trace_add_damaged(perfetto->trace);
	return compressed;
}

/* The size of what it holds, or NEVER. */
static u64 unpack(u8 *to, const struct wire_field *field)
{
	uLongf size = MAX_PACKET;

	if (field->number == PACKET_ZLIB)
		return uncompress(to, &size, field->bytes.at, cursor_left(&field->bytes)) ? NEVER
											  : size;
	size = ZSTD_decompress(to, MAX_PACKET, field->bytes.at, cursor_left(&field->bytes));
	return ZSTD_isError(size) ? NEVER : size;
}

static struct error *read_compressed(struct perfetto_reader *perfetto,
				     const struct wire_field *field)
{
	perfetto->unpacked = perfetto->unpacked ?: xreallocarray(NULL, MAX_PACKET, 1);

	u64 size = unpack(perfetto->unpacked, field), offset = perfetto->input->offset;

	if (size == NEVER)
		return error_new(
			"the compressed packet before byte %llu is damaged, or holds over 32 MB",
			offset);
	perfetto->unpacked_total += size;
	if (input_expands_too_much(perfetto->unpacked_total, offset))
		return error_new("the packets expand more than %d times", INPUT_MAX_RATIO);

	struct cursor packets = cursor_over(perfetto->unpacked, size, false);

	for (struct wire_field packet; wire_next(&packets, &packet);)
		read_packet(perfetto, packet.bytes);
	return NULL;
}

static struct error *cut_short(struct input *input)
{
	TRY(input_take_error(input));
	return error_new("this Perfetto trace is cut short at byte %llu",
			 input->offset + input_ready(input));
}

static struct error *read_next(struct perfetto_reader *perfetto)
{
	struct input *input = perfetto->input;

	input_has(input, MAX_HEAD);
	if ((perfetto->reader.done = !input_ready(input)))
		return input_take_error(input);

	struct cursor head = cursor_over(input->at, input_ready(input), false);
	u8 tag = cursor_u8(&head);
	u64 size = wire_varint(&head);

	if (tag != PACKET_TAG || head.overrun)
		return error_new("this Perfetto trace is damaged at byte %llu", input->offset);
	input_consume(input, head.at - input->at);
	if (size > MAX_PACKET) {
		perfetto->skipped++;
		return input_discard(input, size) ? NULL : cut_short(input);
	}
	if (!input_has(input, size))
		return cut_short(input);

	struct wire_field compressed = read_packet(perfetto, cursor_over(input->at, size, false));

	input_consume(input, size);
	return compressed.number ? read_compressed(perfetto, &compressed) : NULL;
}

static struct error *perfetto_read(struct trace_reader *reader, struct trace *trace)
{
	struct perfetto_reader *perfetto = container_of(reader, struct perfetto_reader, reader);

	perfetto->trace = trace;

	struct error *error = read_next(perfetto);

	input_progress(perfetto->input, &reader->bytes_read, &reader->bytes_total);
	reader->info.realtime_offset_ns =
		perfetto->bundles.other_clock ? 0 : perfetto->realtime_offset_ns;
	if (!error && reader->done && !trace_has_switches(trace))
		return error_new(
			"this Perfetto trace has no context switches; add sched/sched_switch and "
			"sched/sched_waking to the ftrace_events of its configuration");
	if (!reader->info.clock && trace_has_switches(trace))
		reader->info.clock = xstrdup(perfetto->bundles.other_clock ? "other" : "boot");
	return error;
}

static void perfetto_read_end(struct trace_reader *reader, struct trace *trace)
{
	struct perfetto_reader *perfetto = container_of(reader, struct perfetto_reader, reader);

	if (perfetto->skipped)
		trace_note(trace, "Skipped %s of over 32 MB.",
			   text_count(perfetto->skipped, "packet").s);
}

static void perfetto_close(struct trace_reader *reader)
{
	struct perfetto_reader *perfetto = container_of(reader, struct perfetto_reader, reader);

	input_close(perfetto->input);
	bundles_free(&perfetto->bundles);
	free(perfetto->unpacked);
	free(perfetto);
}

struct trace_reader *perfetto_reader_new(struct input *input)
{
	struct perfetto_reader *perfetto = NEW(struct perfetto_reader);

	perfetto->input = input;
	/* The recorder empties each CPU's buffer in turn, a few times a second. */
	perfetto->reader = (struct trace_reader){ .read = perfetto_read,
						  .finish = perfetto_read_end,
						  .close = perfetto_close,
						  .disorder = 500000,
						  .by_cpu = true,
						  .info.kind = xstrdup("perfetto") };
	return &perfetto->reader;
}
