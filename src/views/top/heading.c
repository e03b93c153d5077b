/* Everything above the rows. */
#include <math.h>

#include "views/top/parts.h"

#define NOTABLE_THREADS 0.05

/* In a window lower than this, the rows get the room of the meters and the finding. */
enum { ROOMY_HEIGHT = 16, FINDING_LINES = 2 };

struct label heading_load(const struct summary *threads)
{
	double running = 0, waiting = 0, throttled = 0;
	double per_ns = 1.0 / (double)max_u64(threads->window_ns, 1);

	vec_each(row, &threads->rows) {
		running += (double)row->totals.state_ns[STATE_RUNNING] * per_ns;
		waiting += (double)totals_runnable_ns(&row->totals) * per_ns;
		throttled += (double)row->totals.state_ns[STATE_THROTTLED] * per_ns;
	}

	struct label start =
		text_label("%s, %.1f running", text_count(threads->rows.len, "thread").s, running);

	if (throttled < NOTABLE_THREADS)
		return text_label("%s, %.1f waiting for a CPU", start.s, waiting);
	return text_label("%s, %.1f waiting, %.1f throttled", start.s, fabs(waiting - throttled),
			  throttled);
}

void legend_draw(struct pen *pen, u32 known)
{
	static const struct {
		const char *letter;
		const char *name;
		enum state state; /* that the source must tell apart */
	} entries[] = {
		{ "#", "running", STATE_RUNNING },
		{ "=", "CPU wait", STATE_RUNNING },
		{ "T", "throttled", STATE_THROTTLED },
		{ "I", "I/O", STATE_IOWAIT },
		{ "D", "uninterruptible", STATE_UNINTERRUPTIBLE },
		{ ".", "asleep", STATE_SLEEP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (known & BIT(entries[i].state)) {
			pen_bar(pen, entries[i].letter);
			pen_printf(pen, INK_DIM, " %s  ", entries[i].name);
		}
	}
	if (!(known & BIT(STATE_SLEEP))) {
		pen_bar(pen, ".");
		pen_write(pen, INK_DIM, " blocked  ");
	}
}

static void draw_title(const struct top *top)
{
	const struct source_info *info = top->model->info;
	struct pen pen = pen_at(top->screen, 0, 0);
	struct label pace = top->paused ? text_label("PAUSED")
					: text_label("%s, every %g s", info->kind,
						     (double)top->interval_ns / NS_PER_S);
	struct label load =
		top->list.threads ? heading_load(top->list.threads) : text_label("measuring");
	struct pen left = pen_take(&pen, pen.end - (int)text_width(pace.s) - 1);
	AUTO_FREE char *title = text_clean(info->title ?: "top");
	int spare = left.end - (int)text_width(load.s) - 2;

	if (spare > 2) {
		struct pen name = pen_take(&left, (int)min_u64(text_width(title), (u64)spare));

		pen_write_name(&name, INK_BOLD, title);
		pen_write(&left, INK_PLAIN, ": ");
	}
	pen_write(&left, INK_PLAIN, load.s);
	pen_write_right(&pen, top->paused ? INK_ALERT : INK_DIM, pace.s);
}

/* Lost events come first, because they put the rest in doubt. */
static void draw_remark(const struct top *top, int y)
{
	struct pen pen = pen_at(top->screen, y, 0);

	if (top->list.threads && top->list.threads->lost_events)
		pen_printf(&pen, INK_ALERT, "%s lost. ",
			   text_count(top->list.threads->lost_events, "event").s);
	if (top->findings.len)
		pen_paragraph(pen, INK_ALERT, top->findings.at[0], FINDING_LINES);
	else if (top->model->notes.len)
		pen_paragraph(pen, INK_DIM, top->model->notes.at[0], FINDING_LINES);
}

/* Says how the rows are narrowed, or else what the bars mean. */
static void draw_context(const struct list *list, struct pen pen)
{
	if (list->scope.name) {
		pen_write(&pen, INK_PLAIN, "Threads of ");
		pen_printf(&pen, INK_BOLD, "%s  ", list->scope.name);
	}
	if (*list->filter.s) {
		pen_write(&pen, INK_PLAIN, "Filter: ");
		pen_printf(&pen, INK_BOLD, "%s  ", list->filter.s);
	}
	if (pen.x)
		pen_printf(&pen, INK_DIM, "(%s; Esc goes back)",
			   text_count(list->rows.len, "row").s);
	else if (list->rows.len)
		legend_draw(&pen, list->rows.at[0].summary.known);
}

int heading_draw(const struct top *top)
{
	int y = 1;

	draw_title(top);
	if (screen_height(top->screen) >= ROOMY_HEIGHT) {
		if (top->list.threads)
			y = meters_draw(top->screen, top->list.threads, y);
		draw_remark(top, y);
		y += FINDING_LINES;
	}
	draw_context(&top->list, pen_at(top->screen, y, 0));
	return y + 1;
}
