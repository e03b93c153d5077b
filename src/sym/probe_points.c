#include "sym/probe_points.h"

#include "base/cursor.h"

#define MAX_POINTS_BYTES (512U << 20)

static struct error *fetch(struct parser *parser, int fd, bool with_functions, byte_vec *bytes)
{
	struct question question = { ASK_READ_PROBES, .number = with_functions };
	struct answer answer = parser_ask(parser, question, fd, NULL, 0);

	for (question.kind = ASK_MORE_PROBES; answer.size && bytes->len < MAX_POINTS_BYTES;) {
		vec_reserve(bytes, bytes->len + answer.size);
		memcpy(bytes->at + bytes->len, answer.data, answer.size);
		question.address = bytes->len += answer.size;
		answer = parser_ask(parser, question, -1, NULL, 0);
	}
	if (parser->failure)
		return error_new("cannot start the process that reads symbols: %s",
				 parser->failure);
	return answer.given && !answer.size ? NULL
					    : error_new("its symbols are damaged, or too many");
}

struct error *probe_points_read(struct parser *parser, int fd, bool with_functions,
				struct probe_points *points)
{
	TRY(fetch(parser, fd, with_functions, &points->bytes));

	struct cursor cursor =
		cursor_over(points->bytes.at, points->bytes.len, BYTE_ORDER == BIG_ENDIAN);

	points->is_library = cursor_u32(&cursor);
	points->stack_uses = cursor_u32(&cursor);
	while (cursor_left(&cursor)) {
		struct probe_point point = { .is_usdt = cursor_u64(&cursor) };

		point.offset = cursor_u64(&cursor);
		point.semaphore_offset = cursor_u64(&cursor);
		point.name = cursor_string(&cursor);
		if (!cursor.overrun)
			vec_push(&points->points, point);
	}
	return NULL;
}

void probe_points_free(struct probe_points *points)
{
	vec_free(&points->points);
	vec_free(&points->bytes);
}
