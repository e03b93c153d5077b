/* The model and the summaries, on event sequences with known answers and on random ones. */
#include "unit.h"

#include "analysis/summary.h"
#include "stream/sorter.h"

enum { A = 10, B = 11, C = 12 };
enum {
	FULL = FEATURE_SWITCHES | FEATURE_WAKEUPS | FEATURE_PREEMPTED | FEATURE_BLOCK_KINDS |
	       FEATURE_MIGRATIONS | FEATURE_CPUS | FEATURE_ALL_TASKS
};

struct rig {
	struct source_info info;
	struct filter filter;
	struct model *model;
};

static int set_up(void **state)
{
	struct rig *rig = *state = NEW(struct rig);

	rig->info.features = FULL;
	rig->filter.to_ns = NEVER;
	rig->model = model_new(&rig->info, &rig->filter);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	model_free(rig->model);
	vec_free(&rig->filter.selection.pids);
	free(rig);
	return 0;
}

static void feed(struct rig *rig, struct event event)
{
	assert_null(sink_put(&rig->model->sink, &event));
}

static void swap(struct rig *rig, u64 time_ns, u16 cpu, u32 prev, u8 state, u32 next)
{
	feed(rig, (struct event){ time_ns, prev, cpu, EV_SWITCH,
				  .sw = { .next_tid = next, .state = state } });
}

static void happen(struct rig *rig, u64 time_ns, u8 kind, u32 tid)
{
	feed(rig, (struct event){ time_ns, tid, 0, kind });
}

static const u64 *time_of(struct rig *rig, u32 tid)
{
	return model_find(rig->model, tid)->totals.state_ns;
}

static void a_removed_switch_is_unknown_not_a_wait(void **state)
{
	struct rig *rig = *state;

	swap(rig, 100, 0, A, STATE_PREEMPTED, B);
	/* B to A at 200 is missing. */
	swap(rig, 900, 0, A, STATE_SLEEP, TID_IDLE);
	happen(rig, 1000, EV_CLOCK, TID_NONE);
	model_finish(rig->model);
	assert_int_equal(time_of(rig, A)[STATE_UNKNOWN], 800);
	assert_int_equal(time_of(rig, A)[STATE_SLEEP], 100);
	assert_int_equal(time_of(rig, B)[STATE_UNKNOWN], 900);
	assert_int_equal(rig->model->anomalies.holes, 1);
}

static void an_arrival_stamped_before_the_departure_is_clamped_and_counted(void **state)
{
	struct rig *rig = *state;

	swap(rig, 1000, 0, TID_IDLE, STATE_PREEMPTED, A);
	swap(rig, 5000, 0, A, STATE_PREEMPTED, TID_IDLE);
	swap(rig, 4000, 1, TID_IDLE, STATE_PREEMPTED, A);
	happen(rig, 6000, EV_CLOCK, TID_NONE);
	model_finish(rig->model);
	assert_int_equal(time_of(rig, A)[STATE_RUNNING], 5000);
	assert_int_equal(rig->model->anomalies.clamped, 1);
}

static void a_loss_spares_only_threads_that_run_elsewhere(void **state)
{
	struct rig *rig = *state;

	swap(rig, 100, 0, A, STATE_SLEEP, B);
	swap(rig, 100, 1, TID_IDLE, STATE_PREEMPTED, C);
	feed(rig, (struct event){ 200, TID_NONE, 0, EV_LOST, .lost = { 200, 500, 7 } });
	happen(rig, 1000, EV_CLOCK, TID_NONE);
	model_finish(rig->model);
	assert_int_equal(time_of(rig, A)[STATE_SLEEP], 100);
	assert_int_equal(time_of(rig, A)[STATE_UNKNOWN], 800);
	assert_int_equal(time_of(rig, B)[STATE_UNKNOWN], 800);
	assert_int_equal(time_of(rig, C)[STATE_RUNNING], 900);
	assert_int_equal(rig->model->lost_events, 7);
}

static void a_second_wakeup_shows_that_the_thread_ran_unseen(void **state)
{
	struct rig *rig = *state;

	swap(rig, 100, 0, A, STATE_SLEEP, TID_IDLE);
	happen(rig, 200, EV_WAKEUP, A);
	happen(rig, 700, EV_WAKEUP, A);
	swap(rig, 750, 0, TID_IDLE, STATE_PREEMPTED, A);
	assert_int_equal(time_of(rig, A)[STATE_SLEEP], 100);
	assert_int_equal(time_of(rig, A)[STATE_UNKNOWN], 500);
	assert_int_equal(time_of(rig, A)[STATE_WAKEUP], 50);
}

static void a_pid_filter_follows_children(void **state)
{
	struct rig *rig = *state;

	vec_push(&rig->filter.selection.pids, A);
	swap(rig, 100, 0, C, STATE_SLEEP, A);
	feed(rig, (struct event){ 200, B, 0, EV_BEGIN, EVF_BORN,
				  .begin = { .parent_tid = A, .state = STATE_WAKEUP } });
	assert_true(model_find(rig->model, A)->selected && model_find(rig->model, B)->selected);
	assert_false(model_find(rig->model, C)->selected);
}

/* Checks that each thread's and each CPU's spans follow each other without a gap. */
struct tiling {
	struct observer observer;
	u64_vec thread_ends;
	u64_vec cpu_ends;
};

static void check_next(u64 *end_ns, u64 start_ns, u64 next_end_ns)
{
	assert_true(!*end_ns || *end_ns == start_ns);
	assert_true(next_end_ns > start_ns);
	*end_ns = next_end_ns;
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	check_next(vec_slot(&((struct tiling *)self)->thread_ends, thread->index), span->start_ns,
		   span->end_ns);
}

static void on_cpu_span(struct observer *self, const struct cpu_span *span)
{
	check_next(vec_slot(&((struct tiling *)self)->cpu_ends, span->cpu), span->start_ns,
		   span->end_ns);
}

static struct event random_event(u64 time_ns, u64 *seed)
{
	static const u8 kinds[] = { EV_SWITCH, EV_SWITCH, EV_SWITCH,  EV_SWITCH,   EV_SWITCH,
				    EV_WAKEUP, EV_WAKEUP, EV_MIGRATE, EV_BEGIN,	   EV_END,
				    EV_EXEC,   EV_LOST,	  EV_REPAIR,  EV_OCCUPANT, EV_NAME };
	struct event event = { time_ns, (u32)draw(seed, 6), (u16)draw(seed, 3),
			       kinds[draw(seed, sizeof(kinds))] };
	u8 state = draw(seed, 20) ? (u8)draw(seed, STATE_COUNT) : STATE_DEAD;
	u32 other = (u32)draw(seed, 6);

	event.flags = draw(seed, 4) ? 0 : (u8)draw(seed, 8);
	if (event.kind == EV_SWITCH)
		event.sw.next_tid = other, event.sw.state = state,
		event.sw.throttled_ns = draw(seed, 30);
	else if (event.kind == EV_BEGIN)
		event.begin.parent_tid = other, event.begin.state = state;
	else if (event.kind == EV_LOST)
		event.lost.from_ns = time_ns - draw(seed, 50),
		event.lost.until_ns = time_ns + draw(seed, 50);
	else if (event.kind == EV_REPAIR)
		event.repair = (struct repair){ draw(seed, 50), draw(seed, 50), 1, 0, state };
	else if (event.kind == EV_NAME)
		event.name.pid = other;
	else
		event.exec.old_tid = other;
	return event;
}

static void any_events_tile_each_life(void **unused)
{
	for (u64 run = 0, seed = 3; run < 1000; run++) {
		struct tiling tiling = { { .span = on_span, .cpu_span = on_cpu_span } };
		struct rig *rig;

		set_up((void **)&rig);
		rig->info.features = (u32)draw(&seed, 1 << 16) | FEATURE_SWITCHES;
		rig->filter.from_ns = draw(&seed, 500);
		rig->filter.to_ns = 1000 + draw(&seed, 4000);
		model_observe(rig->model, &tiling.observer);
		for (u64 time_ns = 1000; time_ns < 5000; time_ns += draw(&seed, 40))
			feed(rig, random_event(time_ns, &seed));
		model_finish(rig->model);

		const struct window *window = &rig->model->window;

		model_each_thread(thread, rig->model)
			if (thread->traced)
				assert_int_equal(totals_wall_ns(&thread->totals),
						 window_clamp(window, thread->ended ? thread->end_ns
										    : NEVER) -
							 window_clamp(window, thread->begin_ns));
		vec_each(end_ns, &tiling.cpu_ends)
			assert_int_equal(*end_ns, window->to_ns);
		vec_free(&tiling.thread_ends);
		vec_free(&tiling.cpu_ends);
		tear_down((void **)&rig);
	}
}

static void intervals_never_take_back_what_they_reported(void **state)
{
	struct rig *rig = *state;
	struct intervals *intervals = intervals_new(rig->model);

	swap(rig, 100, 0, A, STATE_SLEEP, TID_IDLE);
	happen(rig, 200, EV_CLOCK, TID_NONE);

	AUTO_SUMMARY struct summary *first = intervals_next(intervals);

	/* With no wakeup, the block that was reported as sleep turns out to be unknown. */
	swap(rig, 250, 0, TID_IDLE, STATE_PREEMPTED, A);
	swap(rig, 300, 0, A, STATE_DEAD, TID_IDLE);

	AUTO_SUMMARY struct summary *second = intervals_next(intervals);
	AUTO_SUMMARY struct summary *third = intervals_next(intervals);

	assert_int_equal(first->rows.at[0].totals.state_ns[STATE_SLEEP], 100);
	assert_int_equal(second->rows.at[0].wall_ns, 100);
	assert_int_equal(totals_wall_ns(&second->rows.at[0].totals), 100);
	assert_int_equal(third->rows.len, 0);
	assert_null(model_find(rig->model, A));
	intervals_free(intervals);
}

struct collector {
	struct sink sink;
	struct event last;
	u64 count;
};

static struct error *collect(struct sink *sink, const struct event *events, size_t count)
{
	struct collector *collector = (struct collector *)sink;

	for (size_t i = 0; i < count; i++) {
		assert_true(events[i].time_ns >= collector->last.time_ns);
		assert_true(events[i].time_ns > collector->last.time_ns ||
			    events[i].tid > collector->last.tid ||
			    events[i].time_ns != events[i].words[0] ||
			    collector->last.time_ns != collector->last.words[0]);
		collector->last = events[i];
		collector->count++;
	}
	return NULL;
}

static void the_sorter_is_stable_bounded_and_loses_nothing(void **unused)
{
	for (u64 limit = 10, seed = 4; limit <= 100000; limit *= 100) {
		struct sorter *sorter = sorter_new(limit);
		struct collector collector = { { collect } };

		for (u32 i = 1; i <= 20000; i++) {
			struct event event = { .time_ns = 1000 + i / 4 + draw(&seed, 50),
					       .tid = i };

			event.words[0] = event.time_ns;
			sorter_add(sorter, (u32)draw(&seed, 5), &event);
			assert_null(sorter_release(sorter, 999 + i / 4, &collector.sink));
			assert_true(i - collector.count <= limit);
		}
		assert_null(sorter_release(sorter, NEVER, &collector.sink));
		assert_int_equal(collector.count, 20000);
		assert_int_equal(sorter_late_events(sorter) > 0, limit == 10);
		sorter_free(sorter);
	}
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(a_removed_switch_is_unknown_not_a_wait),
		WITH_RIG(an_arrival_stamped_before_the_departure_is_clamped_and_counted),
		WITH_RIG(a_loss_spares_only_threads_that_run_elsewhere),
		WITH_RIG(a_second_wakeup_shows_that_the_thread_ran_unseen),
		WITH_RIG(a_pid_filter_follows_children),
		WITH_RIG(intervals_never_take_back_what_they_reported),
		cmocka_unit_test(any_events_tile_each_life),
		cmocka_unit_test(the_sorter_is_stable_bounded_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
