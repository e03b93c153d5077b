#define ZLIB_CONST
#include "views/timeline/html.h"

#include <string.h>
#include <zlib.h>

#include "stream/recording/format.h"
#include "timeline.html.h"
#include "views/timeline/facts.h"
#include "views/timeline/pack.h"
#include "views/timeline/texts.h"

enum { DEFLATE_CHUNK = 1 << 20 };

static const char data_mark[] = "/*data*/";

size_t timeline_html_capacity(u64 max_bytes)
{
	return max_bytes / 2;
}

/* Deflates `data` as a block of its own, so that it gets its own Huffman codes. */
static void deflate_into(byte_vec *packed, z_stream *stream, const void *data, size_t size,
			 int flush)
{
	stream->next_in = data;
	do {
		stream->avail_in = (uInt)min_u64(size, DEFLATE_CHUNK);
		size -= stream->avail_in;
		do {
			vec_reserve(packed, packed->len + DEFLATE_CHUNK);
			stream->next_out = packed->at + packed->len;
			stream->avail_out = DEFLATE_CHUNK;
			deflate(stream, size ? Z_NO_FLUSH : flush);
			packed->len += DEFLATE_CHUNK - stream->avail_out;
		} while (!stream->avail_out);
	} while (size);
}

/* Sections are the facts, the texts and then each plane, all after their size as a varint. */
static void deflate_section(byte_vec *packed, z_stream *stream, const void *data, size_t size)
{
	u8 header[MAX_VARINT_SIZE];
	size_t length = (size_t)(varint_put(header, size) - header);

	deflate_into(packed, stream, header, length, Z_NO_FLUSH);
	deflate_into(packed, stream, data, size, Z_BLOCK);
}

/* `*facts_size` gets the part of the result that the facts take. */
static byte_vec payload_of(const struct timeline *timeline, const struct summary *summary,
			   const char *facts, size_t *facts_size)
{
	AUTO_FREE char *texts = texts_json(timeline);
	struct pack pack = { 0 };
	byte_vec packed = { 0 };
	z_stream stream = { 0 };

	/* Lengths are nearly random, so Z_FILTERED, which skips short matches, packs them best. */
	if (deflateInit2(&stream, 4, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL, Z_FILTERED) != Z_OK)
		fatal_out_of_memory();
	pack_timeline(&pack, timeline, summary, timeline->cpus.tracks.len);
	deflate_section(&packed, &stream, facts, strlen(facts));
	*facts_size = packed.len;
	deflate_section(&packed, &stream, texts, strlen(texts));
	for (size_t column = 0; column < PACK_COLUMNS; column++)
		for (size_t plane = 0; plane < PACK_PLANES; plane++)
			deflate_section(&packed, &stream, pack.planes[column][plane].at,
					pack.planes[column][plane].len);
	deflate_into(&packed, &stream, NULL, 0, Z_FINISH);
	deflateEnd(&stream);
	pack_free(&pack);
	return packed;
}

/*
 * Four bytes become five of the 85 characters from ')' on, leaving out '<' so that nothing is
 * markup. A last group of n bytes becomes n + 1.
 */
static void write_base85(FILE *file, const byte_vec *bytes)
{
	for (size_t at = 0; at < bytes->len; at += 4) {
		size_t count = min_u64(4, bytes->len - at);
		u32 word = 0;

		for (size_t i = count; i--;)
			word = word << 8 | bytes->at[at + i];
		for (size_t i = 0; i <= count; i++, word /= 85) {
			int digit = ')' + (int)(word % 85);

			putc_unlocked(digit + (digit >= '<'), file);
		}
	}
}

static u64 base85_size(size_t bytes)
{
	return bytes + (bytes + 3) / 4;
}

u64 timeline_write_html(const struct output *out, struct timeline *timeline,
			const struct summary *summary, u64 max_bytes)
{
	AUTO_FREE char *facts = facts_json(timeline, summary, max_bytes);
	const char *page = embedded_timeline_html, *mark = strstr(page, data_mark);
	u64 fixed = strlen(page) - strlen(data_mark), size;
	AUTO_VEC byte_vec payload = { 0 };

	for (bool reduced = true; reduced;) {
		size_t facts_size;

		vec_free(&payload);
		payload = payload_of(timeline, summary, facts, &facts_size);
		size = fixed + base85_size(payload.len);

		/* Where names alone fill the page, the tracks still get a quarter of the limit. */
		u64 tracks_size = base85_size(payload.len - facts_size);
		u64 room = max_u64(sub_or_zero(max_bytes, size - tracks_size), max_bytes / 4);

		reduced = tracks_size >= room &&
			  timeline_reduce(timeline, 0.8 * (double)room / (double)tracks_size);
	}
	fwrite(page, 1, (size_t)(mark - page), out->file);
	write_base85(out->file, &payload);
	fputs(mark + strlen(data_mark), out->file);
	return size;
}
