/* The state machine: every state and input, and the invariant that the parts tile the window. */
#include "unit.h"

#include "core/step.h"

static const struct window always = { 0, NEVER };

static struct totals booked(struct interval interval)
{
	struct totals totals = { 0 };

	step_book(&totals, &interval, &always);
	return totals;
}

static struct thread_clock since_100(u8 state, u64 woken_ns)
{
	return (struct thread_clock){ .since_ns = 100, .woken_ns = woken_ns, .state = state };
}

static void only_a_running_thread_has_run_when_it_leaves(void **unused)
{
	for (u32 state = 0; state < STATE_COUNT; state++) {
		struct thread_clock clock = since_100(state, 0);
		struct totals totals = booked(step_switch_out(&clock, 150, STATE_SLEEP));

		assert_int_equal(
			totals.state_ns[state == STATE_RUNNING ? STATE_RUNNING : STATE_UNKNOWN],
			50);
		assert_int_equal(clock.state, STATE_SLEEP);
	}
}

static void a_wakeup_divides_a_block_and_leaves_a_wait_alone(void **unused)
{
	for (u32 state = 0; state < STATE_COUNT; state++) {
		struct thread_clock clock = since_100(state, 130);
		struct totals totals = booked(step_switch_in(&clock, 150, 5, true));

		assert_int_equal(totals.state_ns[STATE_THROTTLED] >= 5, true);
		assert_int_equal(totals_runnable_ns(&totals), state_is_runnable(state) ? 50 : 20);
		assert_int_equal(totals.max_delay_ns, totals_runnable_ns(&totals));
		assert_int_equal(totals_blocked_ns(&totals), state_is_blocked(state) ? 30 : 0);
		assert_int_equal(totals_wall_ns(&totals), 50);
	}
}

static void a_wakeup_that_overtook_the_switch_out_starts_the_wait_there(void **unused)
{
	struct thread_clock clock = since_100(STATE_SLEEP, 99);

	assert_int_equal(booked(step_switch_in(&clock, 150, 0, true)).state_ns[STATE_WAKEUP], 50);
}

static void a_stale_wakeup_does_not_end_an_open_block(void **unused)
{
	struct thread_clock clock = since_100(STATE_SLEEP, 99);

	assert_int_equal(booked(step_close(&clock, 150, 0, STATE_UNKNOWN)).state_ns[STATE_SLEEP],
			 50);
}

static void a_block_without_a_wakeup_depends_on_the_source(void **unused)
{
	struct thread_clock clock = since_100(STATE_SLEEP, 0), same = clock;

	assert_int_equal(booked(step_switch_in(&clock, 150, 0, true)).state_ns[STATE_UNKNOWN], 50);
	assert_int_equal(booked(step_switch_in(&same, 150, 0, false)).state_ns[STATE_SLEEP], 50);
}

static void time_that_runs_backwards_is_zero(void **unused)
{
	struct thread_clock clock = since_100(STATE_PREEMPTED, 0);
	struct totals totals = booked(step_switch_in(&clock, 99, 7, true));

	assert_int_equal(totals_wall_ns(&totals), 0);
	assert_int_equal(clock.since_ns, 100);
}

static void a_missed_arrival_is_mended_by_the_counters(void **unused)
{
	struct thread_clock clock = since_100(STATE_IOWAIT, 0);
	struct repair repair = { .running_ns = 30, .runnable_ns = 20, .state = STATE_RUNNING };
	struct totals gap = booked(step_repair(&clock, 200, &repair));

	assert_int_equal(gap.state_ns[STATE_IOWAIT], 50);
	assert_int_equal(gap.state_ns[STATE_WAKEUP], 20);
	assert_int_equal(booked(step_switch_out(&clock, 200, STATE_SLEEP)).state_ns[STATE_RUNNING],
			 30);
}

static struct interval random_input(struct thread_clock *clock, u64 now_ns, u64 *seed)
{
	u8 state = (u8)draw(seed, STATE_COUNT);
	struct repair repair = { draw(seed, 200), draw(seed, 200), (u16)draw(seed, 3), 0, state };

	if (draw(seed, 2))
		step_wakeup(clock, now_ns - draw(seed, 100));
	switch (draw(seed, 5)) {
	case 0:
		return step_switch_out(clock, now_ns, state);
	case 1:
		return step_switch_in(clock, now_ns, draw(seed, 200), draw(seed, 2));
	case 2:
		return step_close(clock, now_ns, draw(seed, 200), state);
	case 3:
		return step_forget(clock, now_ns, state);
	default:
		return step_repair(clock, now_ns, &repair);
	}
}

static void any_inputs_tile_any_window(void **unused)
{
	for (u64 run = 1, seed = 1; run <= 2000; run++) {
		struct window window = { 900 + draw(&seed, 2000), 3000 + draw(&seed, 3000) };
		struct totals totals = { 0 };
		struct thread_clock clock;

		step_begin(&clock, 1000, (u8)draw(&seed, STATE_COUNT));
		for (u64 now_ns = 1000; now_ns < 5000; now_ns += draw(&seed, 150)) {
			struct interval interval =
				random_input(&clock, now_ns - draw(&seed, 20), &seed);

			step_book(&totals, &interval, &window);
			assert_true(interval.start_ns <= interval.ready_ns &&
				    interval.ready_ns <= interval.queued_ns &&
				    interval.queued_ns <= interval.ran_ns &&
				    interval.ran_ns <= interval.end_ns);
		}
		step_book_open(&totals, &clock, 5000, 0, &window);
		assert_int_equal(totals_wall_ns(&totals),
				 window_clamp(&window, 5000) - window_clamp(&window, 1000));
	}
}

static void every_value_lies_in_its_bucket(void **unused)
{
	for (u64 run = 0, seed = 2; run < 100000; run++) {
		u64 value = draw(&seed, 1ULL << draw(&seed, 50));
		u32 bits = (u32)draw(&seed, 6), bucket = hist_bucket(value, bits);

		assert_in_range(value, hist_bucket_start(bucket, bits),
				hist_bucket_start(bucket + 1, bits) - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_running_thread_has_run_when_it_leaves),
		cmocka_unit_test(a_wakeup_divides_a_block_and_leaves_a_wait_alone),
		cmocka_unit_test(a_wakeup_that_overtook_the_switch_out_starts_the_wait_there),
		cmocka_unit_test(a_stale_wakeup_does_not_end_an_open_block),
		cmocka_unit_test(a_block_without_a_wakeup_depends_on_the_source),
		cmocka_unit_test(time_that_runs_backwards_is_zero),
		cmocka_unit_test(a_missed_arrival_is_mended_by_the_counters),
		cmocka_unit_test(any_inputs_tile_any_window),
		cmocka_unit_test(every_value_lies_in_its_bucket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
