#include "capture/stacks/records.h"

/* The words of a sample. */
enum { AT_IDS = 1, AT_TIME = 2, AT_CHAIN_LENGTH = 3, AT_CHAIN = 4 };

static const struct perf_event_header *record_at(const struct record_batch *batch, size_t at)
{
	return (const void *)&batch->words.at[at];
}

void record_batch_add(struct record_batch *batch, const struct perf_event_header *record, u32 site)
{
	size_t at = batch->words.len, count = record->size / sizeof(u64);

	vec_reserve(&batch->words, at + count);
	memcpy(batch->words.at + at, record, count * sizeof(u64));
	batch->words.len += count;
	if (record->type == PERF_RECORD_SAMPLE)
		vec_push(&batch->samples,
			 (struct batched_sample){ batch->words.at[at + AT_TIME], at, site });
}

size_t record_batch_move(struct record_batch *batch, struct record_batch *from)
{
	const struct batched_sample *sample = from->samples.at;

	for (size_t at = 0; at < from->words.len; at += record_at(from, at)->size / sizeof(u64)) {
		const struct perf_event_header *record = record_at(from, at);

		record_batch_add(batch, record,
				 record->type == PERF_RECORD_SAMPLE ? sample++->site : 0);
	}
	from->words.len = from->samples.len = 0;
	return batch->words.len * sizeof(u64);
}

static int earliest_first(const void *left, const void *right)
{
	const struct batched_sample *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

void record_batch_prepare(struct record_batch *batch, struct mapping_feed *feed)
{
	for (size_t at = 0; at < batch->words.len; at += record_at(batch, at)->size / sizeof(u64))
		mapping_feed_add(feed, record_at(batch, at));
	vec_sort(&batch->samples, earliest_first);
}

struct named_stack record_batch_stack(const struct record_batch *batch,
				      const struct batched_sample *sample, struct symbols *symbols)
{
	const u64 *words = &batch->words.at[sample->at];
	size_t chain_bytes = words[AT_CHAIN_LENGTH] * sizeof(u64);
	struct perf_stack stack = {
		.chain = cursor_over(words + AT_CHAIN, chain_bytes, BYTE_ORDER == BIG_ENDIAN),
		.user = cursor_over(words, record_at(batch, sample->at)->size,
				    BYTE_ORDER == BIG_ENDIAN),
		.register_mask = PERF_UNWIND_REGISTERS,
		.sampled = true,
	};
	u32 pid;

	cursor_take(&stack.user, AT_CHAIN * sizeof(u64) + chain_bytes);
	memcpy(&pid, words + AT_IDS, sizeof(pid));
	return symbols_perf_stack(symbols, pid, stack);
}

void record_batch_free(struct record_batch *batch)
{
	vec_free(&batch->words);
	vec_free(&batch->samples);
}
