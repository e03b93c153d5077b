#include "unit.h"

#include <string.h>

#include "base/text.h"
#include "stream/ahead.h"

/* Numbers its events. Every hundredth is a text, whose string lasts only for the call. */
struct counter {
	struct source source;
	u64 seed;
	u64 sent;
	u64 total;
	bool fails;
	bool closed;
};

static struct error *count_on(struct source *source, struct sink *sink)
{
	struct counter *counter = container_of(source, struct counter, source);

	for (u64 left = draw(&counter->seed, 20000); left && counter->sent < counter->total;
	     left--) {
		u64 number = ++counter->sent;

		TRY(number % 100 ? sink_put(sink, &(struct event){ .time_ns = number })
				 : sink_put_text(sink, number, TEXT_NOTE, 0,
						 text_label("%llu", number).s));
	}
	source->bytes_read = counter->sent;
	source->done = counter->sent == counter->total && !counter->fails;
	return counter->sent == counter->total && counter->fails ? error_new("broken") : NULL;
}

static void close_counter(struct source *source)
{
	container_of(source, struct counter, source)->closed = true;
}

struct checker {
	struct sink sink;
	u64 seen;
};

static struct error *check(struct sink *sink, const struct event *events, size_t count)
{
	struct checker *checker = container_of(sink, struct checker, sink);

	for (size_t i = 0; i < count; i++) {
		assert_int_equal(events[i].time_ns, ++checker->seen);
		if (events[i].kind == EV_TEXT)
			assert_string_equal(events[i].text.string,
					    text_label("%llu", checker->seen).s);
	}
	return NULL;
}

static struct counter counter_of(u64 total, bool fails)
{
	return (struct counter){ .source = { .pump = count_on, .close = close_counter },
				 .seed = total,
				 .total = total,
				 .fails = fails };
}

static void every_event_comes_in_order_and_before_the_error(void **unused)
{
	static const u64 totals[] = { 0, 1, 8191, 8192, 8193, 4ULL * 8192, 200000 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(totals); i++) {
		struct counter counter = counter_of(totals[i / 2], i % 2);
		struct source *source = ahead_wrap(&counter.source);
		struct checker checker = { { check } };
		struct error *error = NULL;

		while (!source->done && !error)
			error = source->pump(source, &checker.sink);
		assert_int_equal(checker.seen, counter.total);
		assert_int_equal(source->bytes_read, counter.total);
		assert_int_equal(error != NULL, counter.fails);
		error_free(error);
		assert_null(source->finish(source, &checker.sink));
		source->close(source);
		assert_true(counter.closed);
	}
}

static void an_endless_source_stays_near_and_can_be_closed(void **unused)
{
	for (u64 pumps = 0; pumps < 20; pumps++) {
		struct counter counter = counter_of(NEVER, false);
		struct source *source = ahead_wrap(&counter.source);
		struct checker checker = { { check } };

		for (u64 i = 0; i < pumps; i++)
			assert_null(source->pump(source, &checker.sink));
		source->close(source);
		assert_true(counter.closed);
		assert_true(counter.sent - checker.seen < 200000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_comes_in_order_and_before_the_error),
		cmocka_unit_test(an_endless_source_stays_near_and_can_be_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
