/*
 * A name can hold anything, so the columns are read backwards from the time:
 *
 *   ftrace, trace-cmd    comm-tid (tgid) [cpu] flags seconds: event: payload
 *   latency format       comm-tid cpuflags microseconds : event: payload
 *   perf script          comm pid/tid [cpu] seconds: period system:event: payload
 */
#include "import/text/line.h"

#define MAX_DIGITS 18

static const char *digits_before(const char *start, const char *at)
{
	while (at > start && is_digit(at[-1]))
		at--;
	return at;
}

static const char *blanks_before(const char *start, const char *at)
{
	while (at > start && at[-1] == ' ')
		at--;
	return at;
}

static u64 number_between(const char *at, const char *end)
{
	u64 value = 0;

	if (end - at > MAX_DIGITS)
		return NEVER;
	for (; at < end; at++)
		value = value * 10 + (*at - '0');
	return value;
}

static bool read_seconds(struct line *line, const char *point, const char *end)
{
	static const u32 scale[] = { 0,	    100000000, 10000000, 1000000, 100000,
				     10000, 1000,      100,	 10,	  1 };
	size_t decimals = end - point - 1;

	line->time = digits_before(line->task, point);
	if (line->time == point || point - line->time > 10 || decimals >= ARRAY_SIZE(scale))
		return false;
	line->time_ns = number_between(line->time, point) * NS_PER_S +
			number_between(point + 1, end) * scale[decimals];
	return true;
}

static bool read_time(struct line *line, const char *colon)
{
	const char *text = line->task, *digits = digits_before(text, colon);

	line->counts_ticks = false;
	if (digits == colon) {
		/* "123us+:", where the mark says how long it is to the next event. */
		const char *unit = colon - text < 4 ? NULL : colon - (colon[-1] == 's' ? 2 : 3);

		if (!unit || unit[0] != 'u' || unit[1] != 's')
			return false;
		line->time = digits_before(text, unit);
		/* These count from zero, and a time of zero stands for none. */
		line->time_ns = NS_PER_S + number_between(line->time, unit) * NS_PER_US;
		return line->time < unit;
	}
	if (digits > text && digits[-1] == '.')
		return read_seconds(line, digits - 1, colon);
	line->time = digits;
	line->counts_ticks = true;
	return true;
}

static void read_event(struct line *line, const char *at)
{
	const char *after;

	/* perf's period, or the delta of `trace-cmd report --ts-diff`. */
	if ((is_digit(*at) || *at == '(') && (after = strchr(at, ' ')) && after[-1] != ':')
		at = skip_blanks(after);
	after = strchrnul(at, ' ');
	line->event = at;
	line->event_length = after - at - (after > at && after[-1] == ':');
	line->payload = skip_blanks(after);
}

bool line_find_event(const char *text, const char *from, const char *end, struct line *line)
{
	line->task = text;
	line->end = end;
	for (const char *colon; (colon = memchr(from, ':', end - from)); from = colon + 1) {
		if (colon[1] == ' ' && read_time(line, colon) &&
		    (line->time == text || line->time[-1] == ' ')) {
			const char *at = colon + 1;

			/* perf pads the name to the longest, which can be hundreds of columns. */
			while (end - at > 8 && !memcmp(at, "        ", 8))
				at += 8;
			read_event(line, skip_blanks(at));
			return true;
		}
	}
	return false;
}

/* Reads the number that ends at `*at`, and moves to its start. */
static bool take_number(const char *start, const char **at, u32 *value)
{
	const char *digits = digits_before(start, *at);

	*value = min_u64(number_between(digits, *at), TID_FOREIGN);
	if (digits == *at)
		return false;
	*at = digits;
	return true;
}

static bool take_char(const char *start, const char **at, char c)
{
	if (*at == start || (*at)[-1] != c)
		return false;
	--*at;
	return true;
}

static enum context context_of(char flag)
{
	if (flag == 'h' || flag == 'H' || flag == 'z' || flag == 'Z')
		return CONTEXT_HARDIRQ;
	return flag == 's' ? CONTEXT_SOFTIRQ : CONTEXT_THREAD;
}

/* Four to seven flags, with the CPU before them in the latency format. */
static const char *take_flags(struct line *line, const char *end)
{
	const char *word = end, *flags;

	while (word > line->task && word[-1] != ' ' && word[-1] != ']')
		word--;
	for (flags = word; flags < end && is_digit(*flags);)
		flags++;
	if (word == line->task || end - flags < 3 || end - flags > 7 || !strchr(".dDbX", *flags))
		return end;

	const char *before = blanks_before(line->task, word);

	if (flags > word)
		line->cpu = min_u64(number_between(word, flags), MAX_CPUS);
	else if (before == line->task || before[-1] != ']')
		return end;
	/* Some PREEMPT_RT kernels have a flag for lazy preemption before this one. */
	line->context = context_of(flags[end - flags >= 7 || flags[2] == 'L' ? 3 : 2]);
	return before;
}

static const char *take_cpu(struct line *line, const char *end)
{
	const char *at = end;
	u32 cpu;

	if (!take_char(line->task, &at, ']') || !take_number(line->task, &at, &cpu))
		return end;

	bool none = take_char(line->task, &at, '-');

	if (!take_char(line->task, &at, '['))
		return end;
	line->cpu = none ? CPU_NONE : min_u64(cpu, MAX_CPUS);
	return blanks_before(line->task, at);
}

static const char *take_tgid(struct line *line, const char *end)
{
	const char *at = end;
	u32 pid;

	if (!take_char(line->task, &at, ')'))
		return end;
	take_number(line->task, &at, &pid);
	while (take_char(line->task, &at, '-') || take_char(line->task, &at, ' '))
		;
	if (!take_char(line->task, &at, '('))
		return end;
	line->pid = pid;
	return blanks_before(line->task, at);
}

/* perf writes -1 for a thread that has given up its ids. */
static bool take_perf_id(const char *start, const char **at, u32 *id)
{
	if (!take_number(start, at, id))
		return false;
	if (take_char(start, at, '-'))
		*id = TID_NONE;
	return true;
}

static bool take_task(struct line *line, const char *at)
{
	const char *start = line->task;

	if (!line->perf) {
		if (!take_number(start, &at, &line->tid) || !take_char(start, &at, '-'))
			return false;
	} else if (!take_perf_id(start, &at, &line->tid)) {
		line->tid = TID_NONE; /* left out with -F */
	} else if (take_char(start, &at, '/') && !take_perf_id(start, &at, &line->pid)) {
		return false;
	}
	/* "<...>", "<1234>" and ":1234" stand for a name that is not known. */
	if (*start != '<' && *start != ':')
		line->comm_length = blanks_before(start, at) - start;
	return true;
}

bool line_read_columns(struct line *line)
{
	const char *at = blanks_before(line->task, line->time);

	line->perf = starts_with(line->event, "PERF_RECORD_") ||
		     memchr(line->event, ':', line->event_length);
	line->pid = 0;
	line->cpu = CPU_NONE;
	line->context = CONTEXT_UNKNOWN;
	line->comm_length = 0;
	if (!line->perf)
		at = take_flags(line, at);
	if (line->cpu == CPU_NONE)
		at = take_cpu(line, at);
	if (!line->perf)
		at = take_tgid(line, at);
	return take_task(line, at) && (line->perf || line->cpu != CPU_NONE);
}
