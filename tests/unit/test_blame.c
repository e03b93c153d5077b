/* A random scheduler whose every tick is known, against the blame, the paths and the breakdowns. */
#include "analysis/stalls.h"
#include "unit.h"

enum { CPUS = 3, THREADS = 12, IRQ = THREADS + 1, TICKS = 60000, TICK_NS = 1000, START_NS = 1000 };

struct machine {
	struct source_info info;
	struct model *model;
	struct evidence *evidence;
	u64 now_ns;
	u32 holder[CPUS];
	bool interrupted[CPUS];
	u8 state[THREADS + 1];
	u16 queue[THREADS + 1];
	u64 truth_ns[THREADS + 1][IRQ + 1]; /* by waiter, then by tid, idle or IRQ */
	u64 seed;
};

static u32 pick(struct machine *machine, u32 below)
{
	return (u32)draw(&machine->seed, below);
}

static void send(struct machine *machine, struct event event)
{
	event.time_ns = machine->now_ns;
	assert_null(sink_put(&machine->model->sink, &event));
}

static void machine_start(struct machine *machine, size_t history_bytes)
{
	machine->info = (struct source_info){ .start_ns = machine->now_ns = START_NS,
					      .features = FEATURE_SWITCHES | FEATURE_WAKEUPS |
							  FEATURE_WAKERS | FEATURE_ALL_TASKS |
							  FEATURE_MIGRATIONS | FEATURE_IRQS };
	machine->model = model_new(&machine->info, NULL);
	machine->evidence =
		evidence_new(machine->model, (struct evidence_request){ history_bytes, 3 });
	for (u32 tid = 1; tid <= THREADS; tid++) {
		machine->state[tid] = STATE_SLEEP;
		send(machine,
		     (struct event){ .kind = EV_BEGIN, .tid = tid, .begin.state = STATE_SLEEP });
	}
}

static void machine_free(struct machine *machine)
{
	evidence_free(machine->evidence);
	model_free(machine->model);
}

static void switch_to(struct machine *machine, u16 cpu, u32 next)
{
	u32 prev = machine->holder[cpu];

	machine->state[prev] = pick(machine, 2) ? STATE_PREEMPTED : STATE_SLEEP;
	send(machine, (struct event){ .kind = EV_SWITCH,
				      .tid = prev,
				      .cpu = cpu,
				      .sw = { .next_tid = next, .state = machine->state[prev] } });
	machine->state[next] = STATE_RUNNING;
	machine->holder[cpu] = next;
}

static void wake(struct machine *machine, u32 tid, u16 cpu)
{
	u32 by = machine->holder[cpu];
	struct waker waker = { by, IRQ_NONE, by ? WAKER_THREAD : WAKER_TIMER };

	machine->state[tid] = STATE_WAKEUP;
	send(machine, (struct event){ .kind = EV_WAKEUP,
				      .tid = tid,
				      .cpu = cpu,
				      .wakeup = { waker, machine->queue[tid] } });
}

static void migrate(struct machine *machine, u32 tid, u16 to)
{
	send(machine, (struct event){ .kind = EV_MIGRATE,
				      .tid = tid,
				      .migrate = { 0, machine->queue[tid], to, CAUSE_BALANCE } });
	machine->queue[tid] = to;
}

/* Thread 1 seldom gets its turn, so that its waits outlast the CPUs' logs. */
static void act(struct machine *machine, u32 switch_odds)
{
	u32 tid = 1 + pick(machine, THREADS);
	u16 cpu = (u16)pick(machine, CPUS), queue = machine->queue[tid];
	bool waiting = state_is_runnable(machine->state[tid]);

	if (tid == 1 && waiting && pick(machine, 300))
		return;
	if (machine->interrupted[cpu] || !pick(machine, 4)) {
		send(machine, (struct event){ .kind = EV_IRQ,
					      .cpu = cpu,
					      .flags = machine->interrupted[cpu] ? EVF_EXIT : 0 });
		machine->interrupted[cpu] ^= true;
	} else if (machine->state[tid] == STATE_SLEEP) {
		wake(machine, tid, cpu);
	} else if (waiting && !pick(machine, 5)) {
		migrate(machine, tid, cpu);
	} else if (!machine->interrupted[queue] && !pick(machine, switch_odds)) {
		switch_to(machine, queue, waiting ? tid : TID_IDLE);
	}
}

static void run(struct machine *machine, u32 switch_odds)
{
	/* A first switch on each CPU shows who holds it. */
	for (u32 cpu = 0; cpu < CPUS; cpu++)
		switch_to(machine, cpu, TID_IDLE);
	for (int tick = 0; tick < TICKS; tick++) {
		act(machine, switch_odds);
		for (u32 tid = 1; tid <= THREADS; tid++) {
			u16 cpu = machine->queue[tid];

			if (state_is_runnable(machine->state[tid]))
				machine->truth_ns[tid][machine->interrupted[cpu]
							       ? IRQ
							       : machine->holder[cpu]] += TICK_NS;
		}
		machine->now_ns += TICK_NS;
	}
	for (u32 cpu = 0; cpu < CPUS; cpu++)
		send(machine, (struct event){ .kind = EV_IRQ, .cpu = cpu, .flags = EVF_EXIT });
	model_finish(machine->model);
	evidence_settle(machine->evidence);
}

static void blame_is_what_each_tick_was(void **unused)
{
	for (u64 seed = 1; seed <= 8; seed++) {
		struct machine machine = { .seed = seed };

		machine_start(&machine, 1 << 20);
		run(&machine, seed % 2 ? 1 : 3000);
		model_each_thread(thread, machine.model) {
			const struct breakdown *behind =
				blame_waited_behind(machine.evidence->blame, thread);
			u64 got_ns[IRQ + 1] = { 0 };

			vec_each(item, behind) {
				u8 kind = item->owner.kind;

				assert_true(kind == OWNER_THREAD || kind == OWNER_IDLE ||
					    kind == OWNER_IRQ);
				got_ns[kind == OWNER_IRQ    ? IRQ
				       : kind == OWNER_IDLE ? 0
							    : item->owner.tid] += item->time_ns;
			}
			assert_int_equal(behind->total_ns, totals_runnable_ns(&thread->totals));
			for (size_t who = 0; who <= IRQ; who++)
				assert_int_equal(got_ns[who], machine.truth_ns[thread->tid][who]);
		}
		machine_free(&machine);
	}
}

static void a_path_is_as_long_as_the_time_remembered(void **unused)
{
	for (u64 seed = 1; seed <= 4; seed++) {
		struct machine machine = { .seed = seed };

		machine_start(&machine, seed % 2 ? 1 << 22 : 1 << 14);
		run(&machine, 1);

		u64 horizon_ns = paths_horizon_ns(machine.evidence->paths);

		assert_int_equal(!horizon_ns, seed % 2);
		model_each_thread(thread, machine.model) {
			struct path path = { 0 };

			paths_follow(machine.evidence->paths, thread, machine.model->window, &path);
			assert_int_equal(path.own.total_ns + path.others.total_ns,
					 machine.now_ns - max_u64(horizon_ns, START_NS));
			assert_true(thread->tid == 1 || path.others.total_ns);
			vec_each(item, &path.others)
				assert_int_not_equal(item->owner.tag, STATE_UNKNOWN);
			path_free(&path);
		}
		machine_free(&machine);
	}
}

static void a_full_breakdown_keeps_the_sum_and_the_largest(void **unused)
{
	AUTO_BREAKDOWN struct breakdown breakdown = { 0 };
	u64 sum_ns = 0;

	for (u32 tid = 1; tid <= 20000; tid++) {
		struct thread thread = { .tid = tid };

		snprintf(thread.comm, COMM_SIZE, "name-%u", tid % 2 ? 0 : tid);

		struct owner owner = owner_of_thread(&thread);

		owner.tag = (u8)(tid % 31);
		breakdown_add(&breakdown, &owner, tid == 15000 ? NS_PER_S : 1000, 1);
		assert_true(breakdown.len <= BREAKDOWN_LIMIT);
	}
	breakdown_sort(&breakdown);
	vec_each(item, &breakdown)
		sum_ns += item->time_ns;
	assert_int_equal(sum_ns, 19999 * 1000 + NS_PER_S);
	assert_int_equal(sum_ns, breakdown.total_ns);
	assert_int_equal(breakdown.at[0].owner.tid, 15000);
}

static void names_widen_only_where_they_differ(void **unused)
{
	char name[COMM_SIZE] = "pool-1-thread-2", stem[COMM_SIZE];

	name_widen(name, "pool-1-thread-7");
	assert_string_equal(name, "pool-1-thread-*");
	name_widen(name, "pool-12-thread-");
	assert_string_equal(name, "pool-*-thread-");
	name_stem(stem, "w12-3");
	assert_string_equal(stem, "w*-*");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blame_is_what_each_tick_was),
		cmocka_unit_test(a_path_is_as_long_as_the_time_remembered),
		cmocka_unit_test(a_full_breakdown_keeps_the_sum_and_the_largest),
		cmocka_unit_test(names_widen_only_where_they_differ),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
