#include "views/top/top.h"

#include "views/top/parts.h"

#include "output/findings.h"

static void forget_findings(struct top *top)
{
	vec_each(text, &top->findings)
		free(*text);
	vec_free(&top->findings);
}

static void word_findings(struct top *top, const struct summary *threads)
{
	AUTO_FINDINGS struct findings findings = findings_of(threads, NULL);

	forget_findings(top);
	vec_each(finding, &findings)
		vec_push(&top->findings, finding_text(&findings, finding));
}

struct hint {
	const char *key;
	const char *action;
};

static const struct hint list_hints[] = {
	{ "?", "help" },      { "q", "quit" },	    { "Enter", "open" },
	{ "/", "filter" },    { "<>", "sort" },	    { "g", "group" },
	{ "Space", "pause" }, { "+-", "interval" }, { 0 },
};
static const struct hint detail_hints[] = {
	{ "?", "help" }, { "Esc", "back" }, { "Space", "pause" }, { "+-", "interval" }, { 0 },
};
static const struct hint help_hints[] = { { "Up Down", "scroll" }, { "Esc", "back" }, { 0 } };
static const struct hint typing_hints[] = { { "Enter", "keep" }, { "Esc", "clear" }, { 0 } };

void top_add_interval(struct top *top, struct summary *threads)
{
	if (top->paused && top->list.threads) {
		summary_free(threads);
		return;
	}
	word_findings(top, threads);
	list_replace(&top->list, threads);
	if (top->paused)
		list_freeze(&top->list);
	if (top->detail.open)
		detail_update(top);
}

static void draw_footer(const struct top *top, int y)
{
	struct pen pen = pen_at(top->screen, y, 0);
	const struct hint *hint = top->typing	     ? typing_hints
				  : top->helping     ? help_hints
				  : top->detail.open ? detail_hints
						     : list_hints;

	if (top->typing) {
		pen_write(&pen, INK_KEY, "Filter: ");
		pen_write(&pen, INK_BOLD, top->list.filter.s);
		pen_write(&pen, INK_CURSOR, " ");
		pen.x += 3;
	}
	for (; hint->key; hint++) {
		pen_write(&pen, INK_KEY, hint->key);
		pen_printf(&pen, INK_PLAIN, " %s  ", hint->action);
	}
}

void top_draw(struct top *top)
{
	int footer = screen_height(top->screen) - 1;

	screen_erase(top->screen);
	if (top->helping)
		help_draw(top, 0, footer);
	else if (top->detail.open)
		detail_draw(top, 0, footer);
	else
		grid_draw(top, heading_draw(top), footer);
	draw_footer(top, footer);
	screen_show(top->screen);
}

void top_close(struct top *top)
{
	screen_close(TAKE(top->screen));
	detail_close(&top->detail);
	forget_findings(top);
	list_free(&top->list);
}
