/*
 * Each syntax is a pattern. A space matches one or more spaces, and `*` matches anything. Text may
 * follow a match, since vendors and tools add fields, but a pattern that ends in `$` is first tried
 * against the whole line, as a name could imitate its end. Capitals are for the other task:
 *
 *   %c %C name    %t %T tid    %p %P priority    %g pid    %f from CPU    %u to CPU    %_ ignored
 *   %v value      %x value in hexadecimal        %s the kernel's state    %S the plugin's state
 */
#include <stdlib.h>

#include "import/states.h"
#include "import/text/line.h"

/* Names are tried at the kernel's length first. Recoding as text can make them longer. */
#define LONG_NAME 64

#define KERNEL_PREV "prev_comm=%c prev_pid=%t prev_prio=%p prev_state=%s "
#define KERNEL_NEXT "next_comm=%C next_pid=%T next_prio=%P"
#define WAKEUPS                                                                                    \
	"comm=%c pid=%t prio=%p target_cpu=%u", "comm=%c pid=%t prio=%p success=%v target_cpu=%u", \
		"comm=%c pid=%t prio=%p * target_cpu=%u", "task %c:%t [%p] success=%v",            \
		"%c:%t [%p] success=%v CPU:%u$", "%c:%t [%p]* CPU:%u$"

static const char *const patterns[TP_KIND_COUNT][7] = {
	[TP_SWITCH] = { KERNEL_PREV "==> " KERNEL_NEXT, KERNEL_PREV KERNEL_NEXT,
			"%c:%t [%p] %S ==> %C:%T [%P]$", "task %c:%t [%p] (%s) ==> %C:%T [%P]$",
			KERNEL_PREV "==&gt; " KERNEL_NEXT },
	[TP_WAKING] = { WAKEUPS },
	[TP_WAKEUP] = { WAKEUPS },
	[TP_WAKEUP_NEW] = { WAKEUPS },
	[TP_MIGRATE] = { "comm=%c pid=%t prio=%p orig_cpu=%f dest_cpu=%u",
			 "comm=%c pid=%t prio=%p * orig_cpu=%f dest_cpu=%u",
			 "task %c:%t [%p] from: %f to: %u" },
	[TP_FORK] = { "comm=%C pid=%T child_comm=%c child_pid=%t",
		      "parent_comm=%C parent_pid=%T child_comm=%c child_pid=%t",
		      "parent %C:%T child %c:%t$" },
	[TP_NEWTASK] = { "pid=%t comm=%c clone_flags=%x oom", "pid=%t comm=%c clone_flags=%x (" },
	[TP_EXEC] = { "filename=* pid=%t old_pid=%T$" },
	[TP_RENAME] = { "pid=%t oldcomm=%C newcomm=%c oom_score_adj=",
			"oldcomm=%C newcomm=%c oom_score_adj=" },
	[TP_BLOCKED_REASON] = { "pid=%t iowait=%v", "pid=%t io_wait=%v", "pid=%t * io_wait=%v" },
	[TP_IRQ_ENTRY] = { "irq=%v" },
	[TP_IRQ_EXIT] = { "irq=%v" },
	[TP_SOFTIRQ_ENTRY] = { "vec=%v", "softirq=%v" },
	[TP_SOFTIRQ_EXIT] = { "vec=%v", "softirq=%v" },
	[TP_TIMER_ENTRY] = { "" },
	[TP_TIMER_EXIT] = { "" },
};

static const struct {
	const char *pattern;
	enum tracepoint_kind kind;
	u32 value;
} records[] = {
	{ "SWITCH IN", TP_PERF_IN },
	{ "SWITCH OUT preempt", TP_PERF_OUT, 1 },
	{ "SWITCH OUT", TP_PERF_OUT },
	{ "SWITCH_CPU_WIDE IN", TP_PERF_IN },
	{ "SWITCH_CPU_WIDE OUT preempt next pid/tid: %_/%T", TP_PERF_OUT, 1 },
	{ "SWITCH_CPU_WIDE OUT next pid/tid: %_/%T", TP_PERF_OUT },
	{ "COMM: %c:%g/%t$", TP_PERF_COMM },
	{ "COMM exec: %c:%g/%t$", TP_PERF_COMM },
	{ "FORK(%g:%t):(%_:%T)", TP_PERF_FORK },
	{ "EXIT(%g:%t)", TP_PERF_EXIT },
	{ "LOST lost %v", TP_LOST },
};

/* How strictly a pattern is matched. */
struct match_rules {
	size_t longest_name;
	bool whole_line; /* `$` matches only at the end */
};

struct pattern_match {
	struct tracepoint *tp;
	const char *end;
	const char *rest; /* what follows the match */
	struct match_rules attempt;
	u32 budget; /* of tries, so that no line takes long */
};

static bool match(struct pattern_match *m, const char *pattern, const char *at);

static enum role role_of(char code)
{
	switch (code) {
	case 't':
		return ROLE_TID;
	case 'T':
		return ROLE_OTHER_TID;
	case 'p':
		return ROLE_PRIO;
	case 'P':
		return ROLE_OTHER_PRIO;
	case 'g':
		return ROLE_PID;
	case 'f':
		return ROLE_FROM_CPU;
	case 'u':
		return ROLE_TO_CPU;
	default:
		return ROLE_VALUE;
	}
}

/* These return the end of what they read, or NULL. */
static const char *read_decimal(const char *at, u32 *value)
{
	bool negative = *at == '-';
	const char *digits = at += negative;
	u64 number = 0;

	for (; is_digit(*at) && at - digits < 10; at++)
		number = number * 10 + (*at - '0');
	*value = negative ? -number : number;
	return at == digits || is_digit(*at) || number >> 32 ? NULL : at;
}

static const char *read_field(struct tracepoint *tp, char code, const char *at)
{
	const char *end = at;
	u32 ignored;

	if (code == 'x') {
		tp->value = strtoull(at, (char **)&end, 16);
		return end > at ? end : NULL;
	}
	/* The tracefs option `fields` prints each number twice: "0x78 (120)". */
	if (at[0] == '0' && at[1] == 'x' && (end = strchr(at, ' ')) && end[1] == '(') {
		end = read_decimal(end + 2, &tp->numbers[role_of(code)]);
		return end && *end == ')' ? end + 1 : NULL;
	}
	if (code == 's' || code == 'S') {
		end = at;
		while (*end && *end != ' ' && *end != ')')
			end++;
		return states_parse(at, end - at, code == 'S', &tp->value) ? end : NULL;
	}
	return read_decimal(code == '_' ? skip_blanks(at) : at,
			    code == '_' ? &ignored : &tp->numbers[role_of(code)]);
}

/* Finds the shortest text after which `rest` matches. Returns its length, or -1. */
static ptrdiff_t match_text(struct pattern_match *m, const char *rest, const char *at,
			    size_t longest)
{
	const char *last = at + min_u64(longest, m->end - at);

	for (const char *end = at; end <= last && m->budget; end++) {
		if (*end != *rest)
			continue;
		m->budget--;
		if (!match(m, rest, end))
			continue;
		/* Of several spaces, all but one belong to a name. */
		while (*rest == ' ' && end[1] == ' ' && end < last)
			end++;
		return end - at;
	}
	return -1;
}

static bool match_name(struct pattern_match *m, enum role role, const char *rest, const char *at)
{
	ptrdiff_t length = match_text(m, rest, at, m->attempt.longest_name);

	if (length >= 0)
		tracepoint_set_name(m->tp, role, at, length);
	return length >= 0;
}

/* Whether a task in the plugin's form, ":12 [120]", ends within the length of a name. */
static bool ends_a_task(const char *at)
{
	const char *limit = at + strnlen(at, COMM_SIZE);

	for (; (at = memchr(at, ':', limit - at)); at++) {
		size_t digits = strspn(at + 1, "0123456789");

		if (digits && starts_with(at + 1 + digits, " ["))
			return true;
	}
	return false;
}

static bool match(struct pattern_match *m, const char *pattern, const char *at)
{
	for (;; pattern++) {
		/* Every character of the pattern language sorts before the plus sign. */
		while (*pattern == *at && *pattern > '+') {
			pattern++;
			at++;
		}
		if (!*pattern || *pattern == '$') {
			m->rest = at;
			return !*pattern || at == m->end ||
			       (!m->attempt.whole_line && !ends_a_task(at));
		}
		if (*pattern == '*')
			return match_text(m, pattern + 1, at, m->end - at) >= 0;
		if (*pattern != '%') {
			if (*at != *pattern)
				return false;
			at = *pattern == ' ' ? skip_blanks(at) : at + 1;
		} else if (*++pattern == 'c' || *pattern == 'C') {
			return match_name(m, *pattern == 'c' ? ROLE_COMM : ROLE_OTHER_COMM,
					  pattern + 1, at);
		} else if (!(at = read_field(m->tp, *pattern, at))) {
			return false;
		}
	}
}

static const char *try_pattern(const char *pattern, const char *at, const char *end,
			       struct match_rules attempt, struct tracepoint *tp)
{
	struct pattern_match m = { .tp = tp, .end = end, .attempt = attempt, .budget = 256 };

	if (match(&m, pattern, at))
		return m.rest;
	*tp = tracepoint_blank(tp->kind);
	return NULL;
}

const char *payload_read(const struct line *line, struct tracepoint *tp)
{
	static const struct match_rules attempts[] = { { COMM_SIZE - 1, true },
						       { COMM_SIZE - 1, false },
						       { LONG_NAME, true },
						       { LONG_NAME, false } };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(attempts); i++) {
		for (const char *const *pattern = patterns[tp->kind]; !rest && *pattern;
		     pattern++) {
			/* The plugin's form would take the "task" of Linux 2.6 for part of a name.
			 */
			if (**pattern != '%' || !starts_with(line->payload, "task ") ||
			    !strstr(line->payload, ") ==> "))
				rest = try_pattern(*pattern, line->payload, line->end, attempts[i],
						   tp);
		}
	}
	return rest;
}

bool payload_read_record(const struct line *line, struct tracepoint *tp)
{
	const char *at = line->event + strlen("PERF_RECORD_");

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		tp->value = records[i].value;
		if (try_pattern(records[i].pattern, at, line->end,
				(struct match_rules){ LONG_NAME, true }, tp)) {
			tp->kind = records[i].kind;
			return true;
		}
	}
	return false;
}
