/*
 * A recording, from the reader through the model to the views of single switches. The input is
 * one of three things, by its first byte, since mutated files would rarely pass their checksums:
 * a whole file, the content of chunks, or events for the writer.
 */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "output/history.h"
#include "output/history_totals.h"
#include "output/stat.h"
#include "stream/recording.h"
#include "stream/recording/format.h"
#include "views/cpus/print.h"
#include "views/latency/print.h"
#include "views/record/excerpt.h"

/* The bits of the first byte. */
enum { AS_CHUNKS = 1, FILTERED = 2, CLIPPED = 4, RESUMED = 8, VARIANT_SHIFT = 4 };

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void must(struct error *error)
{
	if (error)
		abort();
}

static void write_chunks(int fd, struct cursor input)
{
	AUTO_VEC byte_vec file = { 0 };

	bytes_append(&file, FILE_MAGIC "\1\0\0\0", FILE_HEADER_SIZE);
	while (cursor_left(&input)) {
		size_t size = cursor_u16(&input);
		struct cursor content = cursor_split(&input, min_u64(size, cursor_left(&input)));
		size_t room = ZSTD_compressBound(size);
		AUTO_FREE u8 *frame = xcalloc(room, 1);

		size = ZSTD_compress(frame, room, content.at, cursor_left(&content), 1);
		bytes_append(&file, CHUNK_MARKER, CHUNK_MARKER_SIZE);
		bytes_append(&file, &(u32){ htole32((u32)size) }, sizeof(u32));
		bytes_append(&file, frame, size);
	}
	file_write_all(fd, file.at, file.len);
}

/* Ids and CPUs are mostly small, so that events meet each other. */
static struct event take_event(struct cursor *input, u64 *time_ns)
{
	struct event event = { .kind = cursor_u8(input) % EV_KIND_COUNT };

	*time_ns += varint_take(input);
	event.time_ns = *time_ns;
	event.flags = cursor_u8(input);
	event.tid = (u32)varint_take(input);
	event.cpu = cpu_of_code(cursor_u8(input));

	struct cursor payload = cursor_split(input, cursor_u8(input) % (sizeof(event.words) + 1));

	memcpy(event.words, payload.at, cursor_left(&payload));
	if (event.kind == EV_TEXT)
		event.text.string = cursor_string(input);
	return event;
}

static void write_events(int fd, struct cursor input)
{
	struct source_info info = { .features = cursor_u16(&input) };
	struct recording_writer *writer = recording_writer_open(fd, &info);
	u64 time_ns = info.start_ns = varint_take(&input);

	while (cursor_left(&input)) {
		struct event event = take_event(&input, &time_ns);

		must(sink_put(&writer->sink, &event));
	}
	must(recording_writer_finish(writer));
	recording_writer_free(writer);
}

struct listing {
	struct history_printer *printer;
	struct history_totals totals;
	u64 rows;
};

/* Printing is slow, and a long input's rows add nothing new. */
static void list(void *context, const struct entry *entry)
{
	struct listing *listing = context;

	history_totals_add(&listing->totals, entry);
	if (listing->rows++ < 200)
		history_print(listing->printer, entry);
}

static void report(const struct output *out, const struct model *model, struct latency *latency,
		   struct cpu_usage *usage, enum group_by by)
{
	AUTO_SUMMARY struct summary *summary = summary_of_threads(model);
	struct latency_result lengths = latency_result_of(latency, by, 20);
	struct cpu_usage_result cpus = cpu_usage_result_of(usage, &(u32_vec){ 0 });

	vec_each(row, &summary->rows)
		if (row->wall_ns > summary->window_ns)
			abort();
	stat_print(out, summary, &(struct stat_layout){ .by = by });
	latency_print(out, &lengths, &(struct latency_layout){ .histograms = true });
	if (cpus.cpus.len <= 256)
		cpus_print(out, summary, &cpus, &(struct cpus_layout){ .irqs = true });
	latency_result_free(&lengths);
	cpu_usage_result_free(&cpus);
}

static void replay(struct source *source, struct model *model, int null_fd)
{
	struct excerpt *excerpt = excerpt_new(model);
	struct recording_writer *writer = recording_writer_open(null_fd, &excerpt->info);

	excerpt->out = &writer->sink;
	while (!source->done)
		must(source->pump(source, &excerpt->sink));
	must(source->finish(source, &excerpt->sink));
	must(excerpt_finish(excerpt));
	must(recording_writer_finish(writer));
	recording_writer_free(writer);
	excerpt_free(excerpt);
	model_finish(model);
}

static void analyse(struct source *source, u8 choices)
{
	AUTO_FCLOSE FILE *null = fopen("/dev/null", "we");
	u32 variant = choices >> VARIANT_SHIFT, tids[] = { 1, 2, 10 };
	struct output out = { .file = null, .format = variant % 3, .width = 100 };
	struct filter filter = { .selection.tids = { tids,
						     choices & FILTERED ? ARRAY_SIZE(tids) : 0 },
				 .from_ns = choices & CLIPPED ? 100 : 0,
				 .to_ns = choices & CLIPPED ? 5 * NS_PER_MS : NEVER };
	struct model *model = model_new(&source->info, &filter);
	struct history_layout layout = { .kinds = 7, .next = true, .marker = true, .stacks = true };
	struct listing listing = { history_printer_new(&out, model, &layout) };
	struct history_request request = { .kinds = layout.kinds,
					   .resumed = choices & RESUMED,
					   .min_delay_ns = variant == 3,
					   .deliver = list,
					   .context = &listing };
	struct history *history = history_new(model, &request);
	struct latency *latency = latency_new(model, variant / 3 % 3, 3);
	struct cpu_usage *usage = cpu_usage_new(model);

	replay(source, model, fileno(null));
	report(&out, model, latency, usage, variant % (BY_CGROUP + 1));
	history_totals_finish(&listing.totals, variant % 2 ? ENTRY_SLICE : ENTRY_MOVE);
	run_summary_print(&out, &listing.totals, 0);
	move_summary_print(&out, model->info, &listing.totals, 0);
	history_totals_free(&listing.totals);
	history_printer_free(listing.printer);
	history_free(history);
	latency_free(latency);
	cpu_usage_free(usage);
	model_free(model);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FCLOSE FILE *file = fdopen(memfd_create("recording", 0), "r");
	struct cursor input = cursor_over(data, size, false);
	u8 choices = cursor_u8(&input);
	struct source *source;

	if (recording_has_magic(data, size))
		file_write_all(fileno(file), data, size);
	else if (choices & AS_CHUNKS)
		write_chunks(fileno(file), input);
	else
		write_events(fileno(file), input);
	lseek(fileno(file), 0, SEEK_SET);

	struct error *error = recording_open(file, &source);

	if (error) {
		error_free(error);
		return 0;
	}
	analyse(source, choices);
	source->close(source);
	return 0;
}
