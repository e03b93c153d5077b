/* The characters of the terminal timeline, and which one stands for a stretch of a track. */
#pragma once

#include "views/timeline/track.h"

enum glyph {
	GLYPH_NONE,
	GLYPH_RUNNING,
	GLYPH_TURNS,
	GLYPH_WAITING,
	GLYPH_OFTEN_WAITING,
	GLYPH_THROTTLED,
	GLYPH_STALL,
	GLYPH_STIRRED,
	GLYPH_SLEEP,
	GLYPH_BLOCKED,
	GLYPH_UNINTERRUPTIBLE,
	GLYPH_IOWAIT,
	GLYPH_STOPPED,
	GLYPH_UNKNOWN,
	GLYPH_SPAN_START,
	GLYPH_SPAN,
	/* Of CPUs. */
	GLYPH_BUSY,
	GLYPH_MOSTLY_IDLE,
	GLYPH_IDLE,
	GLYPH_UNTRACED,
	GLYPH_CPU_UNKNOWN,
	GLYPH_IRQS,
	GLYPH_MANY_IRQS,
	GLYPH_COUNT
};

struct glyph_look {
	char character;
	const char *color; /* the parameters of an SGR sequence */
	const char *meaning;
};

extern const struct glyph_look glyph_looks[GLYPH_COUNT];

enum glyph glyph_of_thread(const struct mix *time);
enum glyph glyph_of_cpu(const struct mix *time);
enum glyph glyph_of_irqs(const struct mix *time);
