/* The terminal, through ncurses: inks, bars and clipped text. */
#pragma once

#include "base/text.h"
#include "core/state.h"

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_DIM,
	INK_HEADER,
	INK_SORTED,
	INK_CURSOR,
	INK_KEY,
	INK_ALERT,
	/* The parts of a bar. Each has a glyph of its own too, so bars read without colour. */
	INK_RUNNING,
	INK_WAITING,
	INK_THROTTLED,
	INK_IOWAIT,
	INK_UNINTERRUPTIBLE,
	INK_ASLEEP,
	INK_UNKNOWN,
	INK_COUNT
};

enum { FIRST_BAR_INK = INK_RUNNING };

/* Bars are passed around as they look in ASCII: one of these per cell, by ink. */
#define BAR_LETTERS "#=TID.?"

enum ink ink_of_state(enum state state);

struct screen;

/* Takes over the terminal. NULL if it cannot address the cursor. A fatal signal restores it. */
struct screen *screen_open(FILE *terminal, bool color);
void screen_close(struct screen *screen);
/* For SIGWINCH and SIGCONT: the next screen_show paints everything, at the present size. */
void screen_invalidate(struct screen *screen);
/* Gives the terminal back, and stops the process until it is continued. */
void screen_suspend(struct screen *screen);

int screen_width(const struct screen *screen);
int screen_height(const struct screen *screen);
void screen_erase(struct screen *screen);
void screen_show(struct screen *screen);

/* Writes along one line, from `x` up to `end`, and drops what does not fit. */
struct pen {
	const struct screen *screen;
	int y;
	int x;
	int end;
};

struct pen pen_at(const struct screen *screen, int y, int x);
/* Moves `pen` on by `width`, and returns a pen for just that part. */
struct pen pen_take(struct pen *pen, int width);
/* `fancy` on a terminal with UTF-8. */
const char *pen_glyph(const struct pen *pen, const char *fancy, const char *ascii);

void pen_write(struct pen *pen, enum ink ink, const char *text);
PRINTF(3, 4) void pen_printf(struct pen *pen, enum ink ink, const char *format, ...);
void pen_write_right(struct pen *pen, enum ink ink, const char *text);
/* Text that is too long loses its end, or its start if it is a path, and shows that it did. */
void pen_write_name(struct pen *pen, enum ink ink, const char *text);
void pen_fill(struct pen *pen, enum ink ink);
void pen_bar(struct pen *pen, const char *letters);
/* Fills `part` out of `whole` of the rest of the pen. */
void pen_gauge(struct pen *pen, enum ink ink, u64 part, u64 whole);
/* Wraps at spaces over at most `lines` lines, and returns how many it took. */
int pen_paragraph(struct pen pen, enum ink ink, const char *text, int lines);
