#include "views/timeline/axis.h"

#include <string.h>

#include "base/text.h"

u64 axis_time(const struct axis *axis, size_t column)
{
	return axis->from_ns + axis->length_ns / axis->columns * column +
	       axis->length_ns % axis->columns * column / axis->columns;
}

/* A multiple of `step_ns`, in a form that --from takes, in the unit that suits `last_ns`. */
static struct label tick_label(u64 ns, u64 step_ns, u64 last_ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	u64 unit_ns = 1, digit_ns;
	size_t unit = 0;
	int decimals = 0;

	for (; unit + 1 < ARRAY_SIZE(names) && last_ns >= unit_ns * 1000; unit++)
		unit_ns *= 1000;
	for (digit_ns = unit_ns; step_ns % digit_ns; digit_ns /= 10)
		decimals++;
	if (!decimals || !ns)
		return text_label("%llu%s", ns / unit_ns, ns ? names[unit] : "");
	return text_label("%llu.%0*llu%s", ns / unit_ns, decimals, ns % unit_ns / digit_ns,
			  names[unit]);
}

/* The least of 1, 2, 5, 10 and so on that leaves room for the labels. */
static u64 tick_step(const struct axis *axis, u64 last_ns)
{
	u64 step_ns = 1;

	for (size_t turn = 0; step_ns <= axis->length_ns / 3; turn++) {
		size_t room = strlen(tick_label(last_ns, step_ns, last_ns).s) + 4;

		if (step_ns / room > axis->length_ns / axis->columns)
			break;
		step_ns = turn % 3 == 1 ? step_ns / 2 * 5 : step_ns * 2;
	}
	return step_ns;
}

void axis_print(const struct output *out, const struct axis *axis, u64 origin_ns, const char *title)
{
	u64 last_ns = axis->from_ns + axis->length_ns - origin_ns;
	u64 step_ns = tick_step(axis, last_ns);
	AUTO_FREE char *rule = xcalloc(axis->columns + 1, 1);
	size_t at = 0;

	for (size_t column = 0; column < axis->columns; column++) {
		u64 from_ns = axis_time(axis, column) - origin_ns;
		u64 tick_ns = from_ns + (step_ns - from_ns % step_ns) % step_ns;
		struct label label = tick_label(tick_ns, step_ns, last_ns);
		size_t start = axis->indent + column, end = start + strlen(label.s);
		bool ticks = tick_ns < axis_time(axis, column + 1) - origin_ns;

		rule[column] = ticks ? '|' : '-';
		if (ticks && start > at &&
		    end <= max_u64(out->width, axis->indent + axis->columns)) {
			fprintf(out->file, "%*s", (int)(end - at), label.s);
			at = end;
		}
	}
	fprintf(out->file, "\n%s%-*s%s%s%s%s", output_style(out, STYLE_BOLD), (int)axis->indent,
		title, output_style(out, STYLE_PLAIN), output_style(out, STYLE_DIM), rule,
		output_style(out, STYLE_PLAIN));
}
