#include "capture/proc/account.h"
#include "capture/procfs/blocked.h"
#include "unit.h"

#define MS NS_PER_MS

static void stat_survives_any_name(void **unused)
{
	struct task_stat stat;

	assert_true(task_parse_stat(
		"7 (a) R (\n) 9) D 3 7 7 0 -1 4194308 1 0 0 0 200 100 30 20 -51 0 1 0 "
		"900 1 2 18446744073709551615 1 2 77 0 0 0 0 0 0 0 0 0 17 5 50 1 0\n",
		&stat));
	assert_string_equal(stat.comm, "a) R (\n) 9");
	assert_int_equal(stat.letter, 'D');
	assert_true(stat.exiting);
	assert_int_equal(stat.ppid, 3);
	assert_int_equal(stat.cpu_ns, 3 * NS_PER_S);
	assert_int_equal(stat.children_cpu_ns, 500 * MS);
	assert_int_equal(stat.born_ns, 9 * NS_PER_S);
	assert_int_equal(stat.image, 77);
	assert_int_equal(stat.prio, 49);
	assert_int_equal(stat.cpu, 5);
	assert_int_equal(stat.policy, 1);
	assert_false(task_parse_stat("7 (cut", &stat));
	assert_false(task_parse_stat("7 (cut) ", &stat));
}

static void fields_start_a_line(void **unused)
{
	u64 value = 0;

	assert_true(
		procfs_field("x\nnonvoluntary:\t1\nvoluntary   :  2\n", "voluntary", 10, &value));
	assert_int_equal(value, 2);
	assert_false(procfs_field("Name:\tTgid: 5\n", "Tgid", 10, &value));
}

static void wait_channels_refine_but_do_not_overrule(void **unused)
{
	struct sampled_block in_d = { STATE_UNINTERRUPTIBLE, REASON_FSYNC };
	struct sampled_block asleep = { STATE_SLEEP, REASON_UNKNOWN };

	assert_int_equal(block_refine(in_d, "folio_wait_bit_common").state, STATE_IOWAIT);
	assert_int_equal(block_refine(in_d, "folio_wait_bit_common").reason, REASON_FSYNC);
	assert_int_equal(block_refine(in_d, "kernel_clone").state, STATE_UNINTERRUPTIBLE);
	assert_int_equal(block_refine(asleep, "anon_pipe_read").reason, REASON_PIPE_EMPTY);
	assert_int_equal(block_refine(asleep, "0").reason, REASON_UNKNOWN);
}

static void a_wait_from_before_the_window_is_left_out(void **unused)
{
	struct task_counters reading = { .active = true };
	struct thread_account account;

	account_open(&account, &reading, false);
	account_add(&account, &reading, 100 * MS);
	assert_int_equal(account.totals.state_ns[STATE_RUNNABLE], 100 * MS);
	reading = (struct task_counters){ .times = { 100 * MS, 5000 * MS, 1 },
					  .switches.voluntary = 1 };
	account_add(&account, &reading, 200 * MS);
	account_add(&account, &reading, 700 * MS);
	assert_int_equal(account.totals.state_ns[STATE_RUNNING], 100 * MS);
	assert_int_equal(account.totals.state_ns[STATE_RUNNABLE], 200 * MS);
	assert_int_equal(account.totals.state_ns[STATE_BLOCKED], 700 * MS);
}

static void stolen_time_is_not_called_blocked(void **unused)
{
	struct task_counters reading = { .active = true };
	struct thread_account account;

	account_open(&account, &reading, false);
	for (int i = 0; i < 100; i++) {
		reading.times.cpu_ns += 900 * MS;
		account_add(&account, &reading, NS_PER_S);
	}
	assert_int_equal(account.totals.state_ns[STATE_RUNNING], 100 * NS_PER_S);
	assert_int_equal(account.kernel_cpu_ns, 90 * NS_PER_S);
}

static void counters_that_fall_leave_the_interval_unknown(void **unused)
{
	struct thread_account account;

	account_open(&account, &(struct task_counters){ .times.cpu_ns = 50 * MS }, false);
	account_add(&account, &(struct task_counters){ .times.cpu_ns = 1 * MS }, 10 * MS);
	assert_int_equal(account.totals.state_ns[STATE_UNKNOWN], 10 * MS);
	assert_int_equal(totals_wall_ns(&account.totals), 10 * MS);
}

/* A thread whose counters lag as the kernel's do, in steps of a millisecond. */
struct simulation {
	u8 state;
	u64 true_ns[STATE_COUNT];
	struct task_counters reading;
};

static void change_state(struct simulation *thread)
{
	struct task_counters *reading = &thread->reading;

	if (thread->state == STATE_BLOCKED) {
		thread->state = STATE_RUNNABLE;
	} else if (thread->state == STATE_RUNNABLE) {
		thread->state = STATE_RUNNING;
		reading->times.run_delay_ns = thread->true_ns[STATE_RUNNABLE];
		reading->times.arrivals++;
	} else {
		thread->state = rand() % 2 ? STATE_BLOCKED : STATE_RUNNABLE;
		reading->times.cpu_ns = thread->true_ns[STATE_RUNNING];
		reading->switches.voluntary += thread->state == STATE_BLOCKED;
		reading->switches.involuntary += thread->state == STATE_RUNNABLE;
	}
	reading->active = thread->state != STATE_BLOCKED;
}

static void simulate(u64 poll_ms, int mean_stay_ms)
{
	struct simulation thread = { .state = STATE_BLOCKED };
	struct thread_account account;

	account_open(&account, &thread.reading, false);
	for (u64 ms = 1; ms <= 20000; ms++) {
		thread.true_ns[thread.state] += MS;
		if (ms % 4 == 0)
			thread.reading.times.cpu_ns = thread.true_ns[STATE_RUNNING];
		if (rand() % mean_stay_ms == 0)
			change_state(&thread);
		if (ms % poll_ms)
			continue;
		account_add(&account, &thread.reading, poll_ms * MS);
		assert_int_equal(totals_wall_ns(&account.totals), ms * MS);
		for (size_t state = 0; state < STATE_COUNT; state++)
			assert_in_range(account.totals.state_ns[state],
					sub_or_zero(thread.true_ns[state], (2 * poll_ms + 4) * MS),
					thread.true_ns[state] + (2 * poll_ms + 4) * MS);
	}
}

static void errors_do_not_build_up(void **unused)
{
	static const int spans_ms[] = { 1, 3, 10, 50, 400 };

	srand(1);
	for (size_t poll = 0; poll < ARRAY_SIZE(spans_ms); poll++)
		for (size_t stay = 0; stay < ARRAY_SIZE(spans_ms); stay++)
			simulate((u64)spans_ms[poll], spans_ms[stay]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stat_survives_any_name),
		cmocka_unit_test(fields_start_a_line),
		cmocka_unit_test(wait_channels_refine_but_do_not_overrule),
		cmocka_unit_test(a_wait_from_before_the_window_is_left_out),
		cmocka_unit_test(stolen_time_is_not_called_blocked),
		cmocka_unit_test(counters_that_fall_leave_the_interval_unknown),
		cmocka_unit_test(errors_do_not_build_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
