/* A bar per CPU, or one character each where there are too many for that. */
#include "views/top/parts.h"

enum {
	COMFORTABLE_WIDTH = 38,
	LEAST_WIDTH = 19,
	LINES_SHARE = 4, /* the meters get at most a quarter of the height */
	NUMBER_WIDTH = 4,
	SHARE_WIDTH = 6,
	GROUP_OF = 8,
};

static u64 whole_ns(const struct cpu_load *load)
{
	return load->busy_ns + load->idle_ns + load->steal_ns;
}

/* Rounded to the nearest of `steps`. */
static size_t scale(u64 ns, const struct cpu_load *load, size_t steps)
{
	return whole_ns(load) ? (ns * steps + whole_ns(load) / 2) / whole_ns(load) : 0;
}

/* Time that the host stole is drawn as a wait: the CPU itself was waiting for one. */
static void draw_meter(struct pen pen, size_t cpu, const struct cpu_load *load)
{
	size_t width = sub_or_zero((u64)(pen.end - pen.x), NUMBER_WIDTH + SHARE_WIDTH + 1);
	size_t busy = scale(load->busy_ns, load, width);
	size_t taken = scale(load->busy_ns + load->steal_ns, load, width);

	pen_printf(&pen, INK_KEY, "%*zu ", NUMBER_WIDTH - 1, cpu);
	for (size_t i = 0; i < width; i++)
		pen_bar(&pen, i < busy ? "#" : i < taken ? "=" : whole_ns(load) ? "." : " ");
	if (whole_ns(load))
		pen_printf(&pen, INK_PLAIN, " %3zu%%", scale(load->busy_ns, load, 100));
	else
		pen_write(&pen, INK_DIM, "    -");
}

static void draw_level(struct pen *pen, const struct cpu_load *load)
{
	static const char *const fancy[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const ascii[] = { ".", "1", "2", "4", "5", "6", "7", "9", "#" };
	size_t level = scale(load->busy_ns, load, ARRAY_SIZE(fancy) - 1);

	pen_write(pen, level ? INK_RUNNING : INK_ASLEEP,
		  whole_ns(load) ? pen_glyph(pen, fancy[level], ascii[level]) : "-");
}

static int draw_levels(const struct screen *screen, const struct summary *threads, int y, int end)
{
	size_t cpu = 0;

	for (; y < end && cpu < threads->cpus.len; y++) {
		struct pen pen = pen_at(screen, y, 0);

		pen_printf(&pen, INK_KEY, "%*zu", NUMBER_WIDTH, cpu);
		while (pen.x + GROUP_OF < pen.end && cpu < threads->cpus.len) {
			pen.x++;
			do
				draw_level(&pen, &threads->cpus.at[cpu++]);
			while (cpu % GROUP_OF && cpu < threads->cpus.len);
		}
	}
	return y;
}

static size_t divide_up(size_t a, size_t b)
{
	return (a + b - 1) / b;
}

int meters_draw(const struct screen *screen, const struct summary *threads, int y)
{
	size_t count = threads->cpus.len, width = (size_t)screen_width(screen);
	size_t most_lines = max_u64((u64)screen_height(screen) / LINES_SHARE, 1);
	size_t columns =
		max_u64(min_u64(width / COMFORTABLE_WIDTH, count), divide_up(count, most_lines));

	if (!count)
		return y;
	if (width / columns < LEAST_WIDTH)
		return draw_levels(screen, threads, y, y + (int)most_lines);

	size_t lines = divide_up(count, columns), each = width / divide_up(count, lines);

	for (size_t cpu = 0; cpu < count; cpu++) {
		struct pen pen = pen_at(screen, y + (int)(cpu % lines), (int)(cpu / lines * each));

		draw_meter(pen_take(&pen, (int)each), cpu, &threads->cpus.at[cpu]);
	}
	return y + (int)lines;
}
