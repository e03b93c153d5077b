/* Text, numbers and patterns from outside. */
#include "unit.h"

#include <fnmatch.h>
#include <string.h>

#include "base/parse.h"
#include "base/pattern.h"
#include "base/text.h"

static void assert_refused(struct error *error)
{
	assert_true(error && error->kind == ERROR_USAGE);
	error_free(error);
}

static void durations_are_exact(void **unused)
{
	static const struct {
		const char *text;
		u64 ns;
	} good[] = {
		{ "5", 5000000000 },
		{ "500ms", 500000000 },
		{ "2m", 120000000000 },
		{ ".5 s", 500000000 },
		{ "1.000000001", 1000000001 },
		{ "+2.005s", 2005000000 },
		{ "7ns", 7 },
		{ "1.5us", 1500 },
	};
	static const char *const bad[] = {
		"", "s", "-1", "1e3", "1..2", "5 parsecs", "99999999999999999999", "40000d"
	};
	u64 ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_null(parse_duration(good[i].text, &ns));
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refused(parse_duration(bad[i], &ns));
}

static void sizes(void **unused)
{
	u64 bytes;

	assert_null(parse_size("1.5M", &bytes));
	assert_int_equal(bytes, 3 << 19);
	assert_null(parse_size(text_bytes(12300000).s, &bytes));
	assert_int_equal(bytes, 12300000);
	assert_refused(parse_size("10 pages", &bytes));
}

static void lists_of_ids_and_cpus(void **unused)
{
	AUTO_VEC u32_vec list = { 0 };

	assert_null(parse_ids("12,34 56\n", &list));
	assert_null(parse_cpus("0-2,8", &list));
	assert_int_equal(list.len, 7);
	assert_memory_equal(list.at, ((u32[]){ 12, 34, 56, 0, 1, 2, 8 }), 7 * sizeof(u32));
	assert_refused(parse_ids("0", &list));
	assert_refused(parse_ids("12x", &list));
	assert_refused(parse_cpus("3-1", &list));
	assert_refused(parse_cpus("0-99999", &list));
}

static void random_text(char *text, size_t longest, const char *alphabet, u64 *seed)
{
	size_t length = 1 + draw(seed, longest);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[draw(seed, strlen(alphabet))];
	text[length] = 0;
}

static void globs_agree_with_fnmatch(void **unused)
{
	for (u64 run = 0, seed = 1; run < 20000; run++) {
		char pattern[8], name[COMM_SIZE];
		struct glob glob;

		random_text(pattern, 6, "ab**?[]!", &seed);
		random_text(name, run % 2 ? 3 : COMM_SIZE - 1, "aab]", &seed);
		assert_null(pattern_compile(pattern, &glob));
		assert_int_equal(glob_match(&glob, name), !fnmatch(pattern, name, 0));
	}
}

static void names_become_printable_text(void **unused)
{
	assert_string_equal(text_comm("caf\xc3\xa9 \xe2\x82\xac").s, "caf\xc3\xa9 \xe2\x82\xac");
	assert_string_equal(text_comm("\033[2J\n\x7f").s, "\\x1b[2J\\x0a\\x7f");
	assert_string_equal(text_comm("cut\xe2\x82").s, "cut\\xe2\\x82");
	assert_string_equal(text_comm("\xc0\xaf\xed\xa0\x80").s, "\\xc0\\xaf\\xed\\xa0\\x80");
	assert_string_equal(text_comm("\xc2\x9b").s, "\\xc2\\x9b");
}

static void figures_keep_three_digits(void **unused)
{
	assert_string_equal(text_time(999).s, "999 ns");
	assert_string_equal(text_time(999600).s, "1.00 ms");
	assert_string_equal(text_time(19240000).s, "19.2 ms");
	assert_string_equal(text_share(1, 100000).s, "<0.1%");
	assert_string_equal(text_share(252, 1000).s, "25.2%");
	assert_string_equal(text_count(2, "process").s, "2 processes");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_exact),
		cmocka_unit_test(sizes),
		cmocka_unit_test(lists_of_ids_and_cpus),
		cmocka_unit_test(globs_agree_with_fnmatch),
		cmocka_unit_test(names_become_printable_text),
		cmocka_unit_test(figures_keep_three_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
