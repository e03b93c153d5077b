/* What the live tests of `top` cannot arrange: many CPUs, and waits of known lengths. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <curses.h>

#include "views/top/parts.h"

enum { WIDTH = 80, HEIGHT = 24 };

/* The meters of CPUs that are half busy, except that the last one is offline. */
static char *meters_of(size_t cpus, int *lines)
{
	AUTO_FCLOSE FILE *terminal = tmpfile();
	struct summary summary = { 0 };
	strbuf text = { 0 };

	setenv("TERM", "vt100", 1);

	struct screen *screen = screen_open(terminal, false);

	if (!screen)
		skip();
	resize_term(HEIGHT, WIDTH);
	for (size_t cpu = 1; cpu < cpus; cpu++)
		vec_push(&summary.cpus, (struct cpu_load){ NS_PER_S, NS_PER_S });
	vec_push(&summary.cpus, (struct cpu_load){ 0 });
	*lines = meters_draw(screen, &summary, 0);
	for (int y = 0; y < HEIGHT; y++) {
		char line[WIDTH + 1];

		mvinnstr(y, 0, line, WIDTH);
		strbuf_printf(&text, "%s\n", line);
	}
	screen_close(screen);
	vec_free(&summary.cpus);
	return text.at;
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void every_cpu_is_shown_in_a_quarter_of_the_screen(void **state)
{
	static const size_t counts[] = { 1, 2, 3, 7, 16, 24, 25, 64, 255, 384 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		int lines;
		AUTO_FREE char *text = meters_of(counts[i], &lines);

		assert_in_range(lines, 1, HEIGHT / 4);
		assert_int_equal(occurrences(text, "-"), 1);
		if (counts[i] <= 24) {
			assert_int_equal(occurrences(text, " 50%"), counts[i] - 1);
			continue;
		}
		for (char *line = text; *line; line += WIDTH + 1)
			memset(line, ' ', 4); /* the number of the line's first CPU */
		assert_int_equal(occurrences(text, "5"), counts[i] - 1);
	}
}

static u64 p99_with(u32 slow_of_1000)
{
	struct coarse_hist delays = { 0 };
	struct summary_row row = { .delays = &delays, .totals.max_delay_ns = 9 * NS_PER_MS };

	for (u32 i = 0; i < 1000; i++)
		coarse_hist_add(&delays, i < slow_of_1000 ? 9 * NS_PER_MS : 100 * NS_PER_US);
	return top_row_of(NULL, &row).p99_ns;
}

static void p99_leaves_out_one_wait_in_a_hundred(void **state)
{
	assert_in_range(p99_with(10), 100 * NS_PER_US, 125 * NS_PER_US);
	assert_int_equal(p99_with(11), 9 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cpu_is_shown_in_a_quarter_of_the_screen),
		cmocka_unit_test(p99_leaves_out_one_wait_in_a_hundred),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
