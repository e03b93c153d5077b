#include "import/states.h"

#include <stdlib.h>

#include "base/text.h"

enum {
	BIT_SLEEP = 1,
	BIT_DISK = 2,
	BIT_STOPPED = 4,
	BIT_TRACED = 8,
	BIT_EXITED = 16,
	BIT_ZOMBIE = 32,
	BIT_PARKED = 64, /* dead, in the old encoding */
	BIT_IDLE = 128,	 /* dead, in the raw encoding; killable, in the old one */
	BIT_PREEMPTED = 256,
	BIT_NOLOAD = 1024,
};

u32 states_release(const char *text)
{
	u32 release = 0;

	for (int part = 0; text && part < 3; part++) {
		char *end;

		release = release * 1000 + min_u64(strtoul(text, &end, 10), 999);
		text = *end == '.' ? end + 1 : "";
	}
	return release;
}

/* The kernel threads that wait in state I. */
static bool sleeps_idle(const struct tracepoint *tp)
{
	return starts_with(tp->comm, "kworker/") || starts_with(tp->comm, "rcu_");
}

/* Only the per-CPU threads, named like "ksoftirqd/3", are parked. */
static bool can_park(const struct tracepoint *tp)
{
	const char *slash = strchr(tp->comm, '/');

	return slash && slash[1] >= '0' && slash[1] <= '9' && !sleeps_idle(tp);
}

static enum encoding implied_by(const struct tracepoint *tp)
{
	switch (tp->value) {
	case 3:
	case 5:
	case 6:
	case 7:
		return ENCODING_INDEX;
	case BIT_TRACED:
		return sleeps_idle(tp) ? ENCODING_INDEX : ENCODING_UNSURE;
	case BIT_IDLE | BIT_DISK:
	case BIT_IDLE | BIT_STOPPED:
	case 1024:
	case 2048:
		return ENCODING_OLD;
	case BIT_IDLE:
	case BIT_PREEMPTED:
		return ENCODING_REPORTED;
	case 256 | BIT_DISK:
		return ENCODING_RAW;
	default:
		return ENCODING_UNSURE;
	}
}

struct last_exit {
	u32 value;
	bool left;
	bool woken;
};

/* With shifted states, idle sleep prints as R, and preemption as S. */
static void add_indirect_evidence(struct state_evidence *evidence, const struct tracepoint *tp)
{
	struct last_exit *prev = map_slot(&evidence->threads, tp->tid, sizeof(*prev));
	bool runnable_worker = sleeps_idle(tp) && (tp->value == 0 || tp->value == BIT_PREEMPTED);

	if (tp->kind != TP_SWITCH) {
		prev->woken = true;
		return;
	}

	struct last_exit *next = map_slot(&evidence->threads, tp->other_tid, sizeof(*next));

	if (next->left && next->value < ARRAY_SIZE(evidence->returns))
		evidence->returns[next->value][next->woken]++;
	*next = (struct last_exit){};
	prev->value = tp->value;
	prev->left = true;
	evidence->workers_runnable += runnable_worker;
	evidence->workers_asleep +=
		sleeps_idle(tp) && (tp->value == BIT_SLEEP || tp->value == BIT_IDLE);
	evidence->idled_workers +=
		tp->other_tid == TID_IDLE &&
		(runnable_worker || evidence->preempted_worker_cpu == tp->cpu + 1U);
	if (runnable_worker || evidence->preempted_worker_cpu == tp->cpu + 1U)
		evidence->preempted_worker_cpu = runnable_worker ? tp->cpu + 1U : 0;
}

void states_free_evidence(struct state_evidence *evidence)
{
	map_free(&evidence->threads);
}

static bool shifts_states(u32 release)
{
	return (release >= RELEASE(4, 14, 64) && release < RELEASE(4, 14, 102)) ||
	       (release >= RELEASE(4, 15, 0) && release < RELEASE(4, 19, 9));
}

static bool lacks_direct_evidence(const struct state_evidence *evidence, u32 release)
{
	return !evidence->idle_as_0 && !evidence->idle_as_1 && (!release || shifts_states(release));
}

bool states_may_be_shifted(const struct state_evidence *evidence, u32 release)
{
	return lacks_direct_evidence(evidence, release) && evidence->workers_runnable >= 3 &&
	       evidence->workers_asleep * 4 <= evidence->workers_runnable;
}

/* A CPU does not idle while a worker is runnable, and only a wakeup ends a sleep. */
static bool must_be_shifted(const struct state_evidence *evidence, u32 release)
{
	const u32 *as_1 = evidence->returns[1], *as_2 = evidence->returns[2];

	return (states_may_be_shifted(evidence, release) && evidence->idled_workers) ||
	       (lacks_direct_evidence(evidence, release) && as_1[false] >= 3 &&
		as_1[true] * 10 < as_1[false] && as_2[true] > as_2[false]);
}

void states_add_evidence(struct state_evidence *evidence, const struct tracepoint *tp)
{
	if (tp->kind >= TP_SWITCH && tp->kind <= TP_WAKEUP && tp->tid != TID_IDLE &&
	    !evidence->idle_as_0 && !evidence->idle_as_1)
		add_indirect_evidence(evidence, tp);
	if (tp->kind != TP_SWITCH)
		return;
	evidence->preempted |= tp->value == BIT_PREEMPTED;
	/* The idle task always leaves runnable. */
	evidence->idle_as_0 += tp->tid == TID_IDLE && tp->value == 0;
	evidence->idle_as_1 += tp->tid == TID_IDLE && tp->value == 1;
	evidence->zero |= tp->value == 0;
	evidence->votes[implied_by(tp)]++;
}

enum encoding states_choose(const struct state_evidence *evidence, enum encoding declared,
			    u32 release)
{
	const u32 *votes = evidence->votes;
	bool old = release && release < RELEASE(4, 14, 0);

	if (declared == ENCODING_RAW || declared == ENCODING_OLD)
		return declared;
	/* Distributions backport both the bugs and their fixes, so the values count for more. */
	if (!old &&
	    (evidence->idle_as_1 > evidence->idle_as_0 ||
	     (shifts_states(release) && !evidence->zero) || must_be_shifted(evidence, release)))
		return ENCODING_SHIFTED;
	if (!old && votes[ENCODING_INDEX] > votes[ENCODING_REPORTED] + votes[ENCODING_OLD] &&
	    (!release || release < RELEASE(4, 15, 0)))
		return ENCODING_INDEX;
	if (declared || release)
		return declared ? declared : old ? ENCODING_OLD : ENCODING_REPORTED;
	if (votes[ENCODING_RAW])
		return ENCODING_RAW;
	if (votes[ENCODING_OLD] != votes[ENCODING_REPORTED])
		return votes[ENCODING_OLD] > votes[ENCODING_REPORTED] ? ENCODING_OLD
								      : ENCODING_REPORTED;
	return ENCODING_UNSURE;
}

static enum state decode_bits(enum encoding encoding, const struct tracepoint *tp, u32 value)
{
	if (value & (BIT_EXITED | BIT_ZOMBIE))
		return STATE_DEAD;
	if (value & BIT_PARKED)
		return encoding == ENCODING_OLD || (!encoding && !can_park(tp)) ? STATE_DEAD
										: STATE_SLEEP;
	if (value & (BIT_STOPPED | BIT_TRACED))
		return STATE_STOPPED;
	if (value & BIT_DISK)
		return value & BIT_NOLOAD ? STATE_SLEEP : STATE_UNINTERRUPTIBLE;
	if (value & BIT_SLEEP)
		return STATE_SLEEP;
	if (value == BIT_IDLE)
		return encoding == ENCODING_RAW ? STATE_DEAD : STATE_SLEEP;
	/* 512 meant preempted until Linux 3.9 gave it to parking. */
	if (value == 512 && encoding != ENCODING_RAW && can_park(tp))
		return STATE_SLEEP;
	/* What is left is runnable, waking, or the preemption bit of some kernel. */
	return value <= 4096 && !(value & (value - 1)) ? STATE_PREEMPTED : STATE_UNKNOWN;
}

enum state states_decode(enum encoding encoding, const struct tracepoint *tp)
{
	u32 value = tp->value;

	if (value <= BIT_SLEEP && encoding != ENCODING_SHIFTED)
		return value ? STATE_SLEEP : STATE_PREEMPTED;
	if (encoding == ENCODING_INDEX && value >= 1 && value <= 8)
		value = 1U << (value - 1);
	if (encoding == ENCODING_SHIFTED) {
		/* Idle sleep was shifted onto the preemption bit, which the plugin does not print.
		 */
		if (value == BIT_PREEMPTED || value == 0)
			return sleeps_idle(tp) ? STATE_SLEEP : STATE_PREEMPTED;
		value >>= 1;
	}
	return decode_bits(encoding, tp, value);
}

static bool parse_number(const char *text, size_t length, u32 *value)
{
	char *end;

	*value = strtoul(text, &end, 0);
	return end == text + length;
}

/* -1 for a letter that no kernel prints. */
static int letter_bits(char letter, bool plugin)
{
	switch (letter) {
	case 'R':
	case '|':
	case 'K':
	case 'n':
		return 0;
	case 'S':
		return BIT_SLEEP;
	case 'D':
		return BIT_DISK;
	case 'T':
		return BIT_STOPPED;
	case 't':
		return BIT_TRACED;
	case 'X':
		return plugin ? BIT_ZOMBIE : BIT_EXITED;
	case 'Z':
		return plugin ? BIT_EXITED : BIT_ZOMBIE;
	case 'x':
		return plugin ? BIT_PARKED : BIT_ZOMBIE;
	case 'P':
		return BIT_PARKED;
	case 'W':
		return plugin ? BIT_IDLE : 0;
	case 'I':
		return BIT_IDLE;
	case 'N':
		return BIT_NOLOAD;
	default:
		return -1;
	}
}

bool states_parse(const char *text, size_t length, bool plugin, u32 *value)
{
	if (!length)
		return false;
	if (text[0] >= '0' && text[0] <= '9')
		return parse_number(text, length, value);
	*value = 0;
	for (size_t i = 0; i < length; i++) {
		int bits = letter_bits(text[i], plugin);

		if (text[i] == '+' && i == length - 1)
			*value = BIT_PREEMPTED;
		else if (bits < 0)
			return false;
		else
			*value |= bits;
	}
	return true;
}
