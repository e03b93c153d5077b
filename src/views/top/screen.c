#include "views/top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

enum { ESCAPE_DELAY_MS = 25, DEFAULT_COLOR = -1 };

struct screen {
	SCREEN *curses;
	FILE *terminal;
	bool utf8;
	attr_t inks[INK_COUNT];
};

static const struct look {
	short foreground;
	short background;
	attr_t with_color;
	attr_t without_color;
	const char *glyph;
} looks[INK_COUNT] = {
	[INK_PLAIN] = { DEFAULT_COLOR, DEFAULT_COLOR, A_NORMAL, A_NORMAL },
	[INK_BOLD] = { DEFAULT_COLOR, DEFAULT_COLOR, A_BOLD, A_BOLD },
	[INK_DIM] = { DEFAULT_COLOR, DEFAULT_COLOR, A_DIM, A_DIM },
	[INK_HEADER] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_REVERSE },
	[INK_SORTED] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE | A_BOLD },
	[INK_CURSOR] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE },
	[INK_KEY] = { COLOR_CYAN, DEFAULT_COLOR, A_BOLD, A_BOLD },
	[INK_ALERT] = { COLOR_YELLOW, DEFAULT_COLOR, A_BOLD, A_BOLD },
	[INK_RUNNING] = { COLOR_GREEN, DEFAULT_COLOR, A_NORMAL, A_NORMAL, "■" },
	[INK_WAITING] = { COLOR_RED, DEFAULT_COLOR, A_NORMAL, A_NORMAL, "□" },
	[INK_THROTTLED] = { COLOR_MAGENTA, DEFAULT_COLOR, A_NORMAL, A_NORMAL, "×" },
	[INK_IOWAIT] = { COLOR_BLUE, DEFAULT_COLOR, A_NORMAL, A_NORMAL, "○" },
	[INK_UNINTERRUPTIBLE] = { COLOR_YELLOW, DEFAULT_COLOR, A_NORMAL, A_NORMAL, "◊" },
	[INK_ASLEEP] = { DEFAULT_COLOR, DEFAULT_COLOR, A_DIM, A_DIM, "·" },
	[INK_UNKNOWN] = { DEFAULT_COLOR, DEFAULT_COLOR, A_DIM, A_DIM, "?" },
};

enum ink ink_of_state(enum state state)
{
	switch (state) {
	case STATE_UNKNOWN:
		return INK_UNKNOWN;
	case STATE_RUNNING:
		return INK_RUNNING;
	case STATE_THROTTLED:
		return INK_THROTTLED;
	case STATE_IOWAIT:
		return INK_IOWAIT;
	case STATE_UNINTERRUPTIBLE:
		return INK_UNINTERRUPTIBLE;
	default:
		return state_is_runnable(state) ? INK_WAITING : INK_ASLEEP;
	}
}

static const int fatal_signals[] = { SIGHUP, SIGQUIT, SIGILL,  SIGABRT, SIGBUS,	 SIGFPE, SIGSEGV,
				     SIGSYS, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ };

/* endwin is not formally safe here, but it is what ncurses' own handler for SIGTERM calls. */
static void restore_and_die(int number)
{
	endwin(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
	raise(number);
}

static void replace_fatal_handlers(void (*from)(int), void (*to)(int))
{
	const struct sigaction action = { .sa_handler = to, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		struct sigaction old;

		if (!sigaction(fatal_signals[i], NULL, &old) && old.sa_handler == from)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void mix_inks(struct screen *screen, bool color)
{
	color = color && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (int ink = 0; ink < INK_COUNT; ink++) {
		const struct look *look = &looks[ink];

		if (color && ink != INK_PLAIN)
			init_pair((short)ink, look->foreground, look->background);
		screen->inks[ink] =
			color ? COLOR_PAIR(ink) | look->with_color : look->without_color;
	}
}

struct screen *screen_open(FILE *terminal, bool color)
{
	SCREEN *curses = newterm(NULL, terminal, stdin);

	if (!curses)
		return NULL;

	struct screen *screen = NEW(struct screen);

	*screen = (struct screen){ curses, terminal, !strcmp(nl_langinfo(CODESET), "UTF-8") };
	if (!tigetstr("cup")) {
		screen_close(screen);
		return NULL;
	}
	replace_fatal_handlers(SIG_DFL, restore_and_die);
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	mix_inks(screen, color);
	return screen;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	endwin();
	replace_fatal_handlers(restore_and_die, SIG_DFL);
	delscreen(screen->curses);
	free(screen);
}

void screen_invalidate(struct screen *screen)
{
	struct winsize size;

	if (!ioctl(fileno(screen->terminal), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

void screen_suspend(struct screen *screen)
{
	endwin();
	raise(SIGSTOP);
}

int screen_width(const struct screen *screen)
{
	return getmaxx(stdscr);
}

int screen_height(const struct screen *screen)
{
	return getmaxy(stdscr);
}

void screen_erase(struct screen *screen)
{
	erase();
}

void screen_show(struct screen *screen)
{
	refresh();
}

struct pen pen_at(const struct screen *screen, int y, int x)
{
	return (struct pen){ screen, y, x, screen_width(screen) };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x += width;
	if (part.end > pen->x)
		part.end = pen->x;
	return part;
}

static size_t room(const struct pen *pen)
{
	return pen->end > pen->x ? (size_t)(pen->end - pen->x) : 0;
}

const char *pen_glyph(const struct pen *pen, const char *fancy, const char *ascii)
{
	return pen->screen->utf8 ? fancy : ascii;
}

/* The bytes of the character that `text` starts with. */
static size_t character_size(const char *text)
{
	size_t size = 1;

	while (((u8)text[size] & 0xc0) == 0x80)
		size++;
	return size;
}

void pen_write(struct pen *pen, enum ink ink, const char *text)
{
	size_t size = text_fit(text, room(pen));
	AUTO_FREE char *shown = xstrndup(text, size);
	bool visible = size && move(pen->y, pen->x) != ERR;

	pen->x += (int)text_width(shown);
	if (!visible)
		return;
	attrset(pen->screen->inks[ink]);
	if (pen->screen->utf8)
		addstr(shown);
	else
		for (const char *at = shown; *at; at += character_size(at))
			addch((u8)*at < 0x80 ? (chtype)*at : '?');
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);

	va_end(args);
	pen_write(pen, ink, text);
}

void pen_write_right(struct pen *pen, enum ink ink, const char *text)
{
	pen->x += (int)sub_or_zero(room(pen), text_width(text));
	pen_write(pen, ink, text);
}

void pen_write_name(struct pen *pen, enum ink ink, const char *text)
{
	const char *ellipsis = pen_glyph(pen, "…", "~");

	if (text_width(text) <= room(pen) || room(pen) < 2) {
		pen_write(pen, ink, text);
	} else if (text[0] == '/') {
		pen_write(pen, ink, ellipsis);
		while (text_width(text) > room(pen))
			text += character_size(text);
		pen_write(pen, ink, text);
	} else {
		struct pen start = pen_take(pen, (int)room(pen) - 1);

		pen_write(&start, ink, text);
		pen_write(pen, ink, ellipsis);
	}
}

void pen_fill(struct pen *pen, enum ink ink)
{
	pen_printf(pen, ink, "%*s", (int)room(pen), "");
}

static void write_cell(struct pen *pen, enum ink ink)
{
	const char letter[] = { BAR_LETTERS[ink - FIRST_BAR_INK], 0 };

	pen_write(pen, ink, pen_glyph(pen, looks[ink].glyph, letter));
}

void pen_bar(struct pen *pen, const char *letters)
{
	static const char known[] = BAR_LETTERS;

	for (; *letters; letters++) {
		const char *found = strchr(known, *letters);

		if (found)
			write_cell(pen, FIRST_BAR_INK + (found - known));
		else
			pen_write(pen, INK_PLAIN, " ");
	}
}

void pen_gauge(struct pen *pen, enum ink ink, u64 part, u64 whole)
{
	size_t width = room(pen);
	size_t filled = whole ? (size_t)((double)part / (double)whole * (double)width + 0.5) : 0;

	for (size_t i = 0; i < filled; i++)
		pen_write(pen, ink, pen_glyph(pen, "■", "#"));
	if (part && !filled)
		pen_write(pen, ink, pen_glyph(pen, "·", "."));
}

int pen_paragraph(struct pen pen, enum ink ink, const char *text, int lines)
{
	int used = 0;

	for (; *text && used < lines; used++, pen.y++) {
		size_t size = text_fit(text, room(&pen));
		const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
		struct pen line = pen;

		if (used == lines - 1)
			size = strlen(text);
		else if (space)
			size = (size_t)(space - text);

		AUTO_FREE char *part = xstrndup(text, size);

		pen_write_name(&line, ink, part);
		text += size + strspn(text + size, " ");
	}
	return used;
}
