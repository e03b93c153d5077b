/* Logs are written as spans end, or thread by thread, so they go through a merge sort on disk. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "import/decoders.h"
#include "import/spans/private.h"

enum { RUN_SPANS = 1 << 17, BATCH_SPANS = 256 };

static int by_start(const void *left, const void *right)
{
	const struct logged_span *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns);
}

static struct error *spill(struct span_log *log)
{
	struct sorted_run *run = &log->filling;

	vec_sort(&run->spans, by_start);
	if (!log->spill && !(log->spill = tmpfile()))
		return error_errno(errno, "cannot make a temporary file to sort it in");
	vec_push(&log->runs,
		 (struct sorted_run){ .offset = (u64)ftello(log->spill), .left = run->spans.len });
	if (fwrite(run->spans.at, sizeof(*run->spans.at), run->spans.len, log->spill) !=
		    run->spans.len ||
	    fflush(log->spill))
		return error_errno(errno, "cannot write a temporary file to sort it in");
	run->spans.len = 0;
	return NULL;
}

struct error *span_log_add(struct span_log *log, const char *name, struct logged_span span)
{
	u32 *id = map_slot_key(&log->name_ids, name, strlen(name), sizeof(*id));
	struct span_log_facts *facts = &log->facts;

	if (span.end_ns < span.start_ns)
		return error_new("a span ends at %llu ns, before its start at %llu", span.end_ns,
				 span.start_ns);
	if (!*id) {
		vec_push(&log->names, map_key(id));
		*id = (u32)log->names.len;
	}
	span.name = *id - 1;
	facts->first_ns = min_u64(facts->count++ ? facts->first_ns : NEVER, span.start_ns);
	facts->last_ns =
		max_u64(facts->last_ns, span.end_ns == NEVER ? span.start_ns : span.end_ns);
	if (log->filling.spans.len == RUN_SPANS)
		TRY(spill(log));
	vec_push(&log->filling.spans, span);
	return NULL;
}

static struct error *refill(struct span_log *log, struct sorted_run *run)
{
	size_t count = min_u64(run->left, BATCH_SPANS), bytes = count * sizeof(*run->spans.at);

	vec_reserve(&run->spans, count);
	if (pread(fileno(log->spill), run->spans.at, bytes, (off_t)run->offset) != (ssize_t)bytes)
		return error_errno(errno, "cannot read the sorted spans back");
	run->spans.len = count;
	run->next = 0;
	run->offset += bytes;
	run->left -= count;
	return NULL;
}

const struct logged_span *span_log_peek(const struct span_log *log)
{
	return log->earliest ? &log->earliest->spans.at[log->earliest->next] : NULL;
}

struct error *span_log_advance(struct span_log *log)
{
	if (log->earliest)
		TAKE(log->earliest)->next++;
	vec_each(run, &log->runs) {
		if (run->next == run->spans.len && run->left)
			TRY(refill(log, run));
		if (run->next < run->spans.len &&
		    (!log->earliest || by_start(&run->spans.at[run->next], span_log_peek(log)) < 0))
			log->earliest = run;
	}
	return NULL;
}

static struct error *read_spans(struct span_log *log, int fd)
{
	struct input *input = decoders_unwrap(input_open(fd));
	AUTO_FCLOSE FILE *file = input_as_stream(input);

	if (input_starts(input, "\xef\xbb\xbf"))
		input_consume(input, 3);
	while (input_has(input, 1) && *input->at && strchr(" \t\r\n", *input->at))
		input_consume(input, 1);

	bool is_json = input_starts(input, "{") || input_starts(input, "[");
	struct error *error = (is_json ? span_log_read_json : span_log_read_csv)(log, file);

	return error_first(input_take_error(input), error);
}

static struct error *load(struct span_log *log, const char *path)
{
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)
					: dup(STDIN_FILENO);

	if (fd < 0)
		return error_errno(errno, "cannot open");
	TRY(read_spans(log, fd));
	if (!log->facts.count && log->facts.threadless)
		return error_new("none of its spans belongs to a thread; give each the result of "
				 "gettid(), as tid or as the attribute thread.id");
	if (!log->facts.count)
		return error_new(
			"it has no spans; expected Chrome trace JSON, OTLP JSON, or CSV with "
			"the columns name,tid,start_ns,end_ns");
	vec_sort(&log->filling.spans, by_start);
	vec_push(&log->runs, log->filling);
	log->filling = (struct sorted_run){ 0 };
	return span_log_advance(log);
}

struct error *span_log_open(const char *path, struct span_log **out)
{
	*out = NEW(struct span_log);
	return error_context(load(*out, path), "%s", path);
}

void span_log_close(struct span_log *log)
{
	if (!log)
		return;
	vec_each(run, &log->runs)
		vec_free(&run->spans);
	vec_free(&log->runs);
	vec_free(&log->filling.spans);
	vec_free(&log->names);
	map_free(&log->name_ids);
	cleanup_file(&log->spill);
	free(log);
}

const struct span_log_facts *span_log_facts(const struct span_log *log)
{
	return &log->facts;
}

const char *span_log_name(const struct span_log *log, u32 name)
{
	return log->names.at[name];
}
