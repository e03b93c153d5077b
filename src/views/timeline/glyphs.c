#include "views/timeline/glyphs.h"

const struct glyph_look glyph_looks[GLYPH_COUNT] = {
	[GLYPH_NONE] = { ' ', "0", NULL },
	[GLYPH_RUNNING] = { '#', "1;34", "running" },
	[GLYPH_TURNS] = { '+', "33", "running and waiting by turns" },
	[GLYPH_WAITING] = { 'w', "1;33", "waiting for a CPU" },
	[GLYPH_OFTEN_WAITING] = { '-', "33", "blocked and waiting by turns" },
	[GLYPH_THROTTLED] = { 't', "1;35", "throttled" },
	[GLYPH_STALL] = { '!', "1;31", "its longest wait for a CPU" },
	[GLYPH_STIRRED] = { ':', "34", "ran briefly" },
	[GLYPH_SLEEP] = { '.', "2", "asleep" },
	[GLYPH_BLOCKED] = { '_', "2", "blocked" },
	[GLYPH_UNINTERRUPTIBLE] = { 'd', "35", "uninterruptible" },
	[GLYPH_IOWAIT] = { 'i', "32", "I/O wait" },
	[GLYPH_STOPPED] = { 's', "0", "stopped" },
	[GLYPH_UNKNOWN] = { '?', "2", "unknown" },
	[GLYPH_SPAN_START] = { '[', "1;36", "a span of the application's starts" },
	[GLYPH_SPAN] = { '=', "36", "and goes on" },
	[GLYPH_BUSY] = { '*', "0", "other threads" },
	[GLYPH_MOSTLY_IDLE] = { ':', "34", "ran something briefly" },
	[GLYPH_IDLE] = { '.', "2", "idle" },
	[GLYPH_UNTRACED] = { '~', "2", "not traced (idle or other threads)" },
	[GLYPH_CPU_UNKNOWN] = { '?', "2", "unknown" },
	[GLYPH_IRQS] = { '\'', "35", "interrupts" },
	[GLYPH_MANY_IRQS] = { '|', "1;35", "interrupts, a tenth of the time or more" },
};

/* The glyph that most of the time maps to, or GLYPH_NONE. `ns` gets the time of each. */
static enum glyph commonest(const struct mix *time, const u8 glyphs[STATE_COUNT],
			    u64 ns[GLYPH_COUNT])
{
	enum glyph most = GLYPH_NONE;

	for (size_t state = 0; state < STATE_COUNT; state++)
		ns[glyphs[state]] += time->state_ns[state];
	for (enum glyph glyph = 0; glyph < GLYPH_COUNT; glyph++)
		if (ns[glyph] > ns[most])
			most = glyph;
	return most;
}

enum glyph glyph_of_thread(const struct mix *time)
{
	static const u8 glyphs[STATE_COUNT] = {
		[STATE_UNKNOWN] = GLYPH_UNKNOWN,
		[STATE_RUNNING] = GLYPH_RUNNING,
		[STATE_WAKEUP] = GLYPH_WAITING,
		[STATE_PREEMPTED] = GLYPH_WAITING,
		[STATE_THROTTLED] = GLYPH_THROTTLED,
		[STATE_RUNNABLE] = GLYPH_WAITING,
		[STATE_SLEEP] = GLYPH_SLEEP,
		[STATE_UNINTERRUPTIBLE] = GLYPH_UNINTERRUPTIBLE,
		[STATE_IOWAIT] = GLYPH_IOWAIT,
		[STATE_STOPPED] = GLYPH_STOPPED,
		[STATE_BLOCKED] = GLYPH_BLOCKED,
	};
	u64 ns[GLYPH_COUNT] = { 0 };
	enum glyph most = commonest(time, glyphs, ns);

	if ((most == GLYPH_RUNNING || most == GLYPH_WAITING) &&
	    min_u64(ns[GLYPH_RUNNING], ns[GLYPH_WAITING]) > ns[most] / 3)
		return GLYPH_TURNS;
	if (most != GLYPH_SLEEP && most != GLYPH_BLOCKED)
		return most;
	if (ns[GLYPH_WAITING] > ns[most] / 3)
		return GLYPH_OFTEN_WAITING;
	return ns[GLYPH_RUNNING] ? GLYPH_STIRRED : most;
}

enum glyph glyph_of_cpu(const struct mix *time)
{
	static const u8 glyphs[STATE_COUNT] = {
		[USE_UNKNOWN] = GLYPH_CPU_UNKNOWN,
		[USE_BUSY] = GLYPH_BUSY,
		[USE_IDLE] = GLYPH_IDLE,
		[USE_UNTRACED] = GLYPH_UNTRACED,
	};
	u64 ns[GLYPH_COUNT] = { 0 };
	enum glyph most = commonest(time, glyphs, ns);

	if ((most == GLYPH_IDLE || most == GLYPH_UNTRACED) && ns[GLYPH_BUSY])
		return GLYPH_MOSTLY_IDLE;
	return most;
}

enum glyph glyph_of_irqs(const struct mix *time)
{
	u64 handlers_ns = time->state_ns[USE_HARDIRQ] + time->state_ns[USE_SOFTIRQ];

	if (!handlers_ns)
		return GLYPH_NONE;
	return handlers_ns >= time->state_ns[USE_IDLE] / 9 ? GLYPH_MANY_IRQS : GLYPH_IRQS;
}
