/* Series that never fall, their cap and expiry, and the text that Prometheus gets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "views/metrics/exposition.h"

enum {
	FEATURE_EVERYTHING =
		FEATURE_WAKEUPS | FEATURE_PREEMPTED | FEATURE_THROTTLING | FEATURE_BLOCK_KINDS
};

static struct summary_row running(const char *name, u64 ns)
{
	return (struct summary_row){ .name = (char *)name,
				     .threads = 1,
				     .known = known_states(FEATURE_EVERYTHING),
				     .totals.state_ns[STATE_RUNNING] = ns };
}

static void add_second(struct series_set *set, struct summary_row *rows, size_t count)
{
	const struct summary groups = { .window_ns = NS_PER_S,
					.lost_events = 2,
					.rows = { rows, count, count } };

	series_set_add(set, &groups);
}

static u64 running_ns(const struct series_set *set, const char *name)
{
	const struct series *series = map_find_key(&set->series, name, strlen(name));

	return series ? series->totals.state_ns[STATE_RUNNING] : UNKNOWN_NS;
}

static char *page_of(const struct series_set *set)
{
	strbuf page = { 0 };

	exposition_write(&page, set, &(struct source_info){ .kind = "test" }, NS_PER_S);
	return page.at;
}

static void a_group_outlasts_its_threads_until_it_expires(void **state)
{
	struct series_set set = { BY_NAME, 10, 3 * NS_PER_S };
	struct summary_row row = running("cron", 7);

	for (u64 round = 1; round <= 2; round++) {
		add_second(&set, &row, 1);
		add_second(&set, NULL, 0);
		add_second(&set, NULL, 0);
		assert_int_equal(running_ns(&set, "cron"), 7 * round);
	}
	add_second(&set, NULL, 0);
	assert_int_equal(map_count(&set.series), 0);
	assert_int_equal(set.expired, 1);
	assert_int_equal(set.lost_events, 14);
	series_set_free(&set);
}

static void random_groups_stay_capped_and_lose_nothing(void **state)
{
	enum { NAMES = 40, CAP = 8 };
	struct series_set set = { BY_NAME, CAP, 2 * NS_PER_S };
	struct label names[NAMES + 1] = { [NAMES] = { SERIES_OVERFLOW_NAME } };
	unsigned seed = 1;

	for (int i = 0; i < NAMES; i++)
		names[i] = text_label("group-%d", i);
	for (int round = 0; round < 2000; round++) {
		struct summary_row rows[NAMES];
		u64 before_ns[NAMES + 1], added_ns = 0, grown_ns = 0;
		size_t count = 0;

		for (int i = 0; i <= NAMES; i++) {
			before_ns[i] = running_ns(&set, names[i].s);
			if (i < NAMES && rand_r(&seed) % 5 == 0) {
				rows[count] = running(names[i].s, (u64)rand_r(&seed));
				added_ns += rows[count++].totals.state_ns[STATE_RUNNING];
			}
		}
		add_second(&set, rows, count);
		for (int i = 0; i <= NAMES; i++) {
			u64 from_ns = before_ns[i] == UNKNOWN_NS ? 0 : before_ns[i];
			u64 after_ns = running_ns(&set, names[i].s);

			assert_true(after_ns >= from_ns);
			grown_ns += after_ns == UNKNOWN_NS ? 0 : after_ns - from_ns;
		}
		assert_int_equal(grown_ns, added_ns);
		assert_in_range(map_count(&set.series), 0, CAP + 1);
	}
	assert_true(set.expired > 100);
	series_set_free(&set);
}

static void nameless_cgroups_share_a_series(void **state)
{
	struct series_set set = { BY_CGROUP, 10, NS_PER_S };
	struct summary_row rows[] = { running("(cgroup 81)", 1), running("(cgroup 82)", 2) };

	add_second(&set, rows, ARRAY_SIZE(rows));
	assert_int_equal(running_ns(&set, "(unknown)"), 3);
	series_set_free(&set);
}

static void buckets_have_exact_edges_and_do_not_wrap(void **state)
{
	struct series_set set = { BY_NAME, 10, NS_PER_S };
	struct summary_row row = running("a\"b\\", 1500 * NS_PER_MS);
	struct coarse_hist delays = { .counts[COARSE_BUCKETS - 1] = UINT32_MAX };

	coarse_hist_add(&delays, 1024 * NS_PER_US - 1);
	coarse_hist_add(&delays, 1024 * NS_PER_US + 1);
	row.delays = &delays;
	add_second(&set, &row, 1);
	add_second(&set, &row, 1);

	AUTO_FREE char *page = page_of(&set);

	assert_non_null(strstr(page, "_total{name=\"a\\\"b\\\\\",state=\"running\"} 3\n"));
	assert_non_null(strstr(page, "le=\"0.000256\"} 0\n"));
	assert_non_null(strstr(page, "le=\"0.001024\"} 2\n"));
	assert_non_null(strstr(page, "le=\"4.194304\"} 4\n"));
	assert_non_null(strstr(page, "le=\"+Inf\"} 8589934594\n"));
	assert_null(strstr(page, "state=\"runnable\""));
	series_set_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_group_outlasts_its_threads_until_it_expires),
		cmocka_unit_test(random_groups_stay_capped_and_lose_nothing),
		cmocka_unit_test(nameless_cgroups_share_a_series),
		cmocka_unit_test(buckets_have_exact_edges_and_do_not_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
