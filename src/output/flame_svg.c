#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "flame.css.h"
#include "flame.js.h"
#include "output/flame_boxes.h"
#include "output/output.h"

/* A browser slows down beyond this many boxes, so the narrowest are drawn only on zooming in. */
enum { MAX_BOXES = 20000 };
enum { ROW_HEIGHT = 18, HEADER_HEIGHT = 84, NOTE_HEIGHT = 16, LABEL_DIVISOR = 60 };

static int falling(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)b, *(const u64 *)a);
}

static int widest_first(const void *left, const void *right)
{
	const struct box *a = *(struct box *const *)left, *b = *(struct box *const *)right;

	/* The script hides idle waits by cutting off the right end. */
	return COMPARE(a->kind == KIND_IDLE, b->kind == KIND_IDLE) ?: COMPARE(b->ns, a->ns) ?: strcmp(a->name, b->name);
}

static u64 least_drawn_ns(const struct flame *graph)
{
	AUTO_VEC u64_vec widths = { 0 };

	map_each(struct box, box, &graph->boxes)
		vec_push(&widths, box->ns);
	vec_sort(&widths, falling);
	return widths.len > MAX_BOXES ? widths.at[MAX_BOXES] + 1 : graph->compared;
}

static size_t rows_under(const struct flame *graph, const struct box *box)
{
	size_t rows = 0;

	for (size_t i = 0; i < box->children.len; i++)
		if (box->children.at[i]->ns >= graph->least_ns)
			rows = max_u64(rows, rows_under(graph, box->children.at[i]));
	return rows + 1;
}

/* `text` is clean. XML also forbids U+FFFE and U+FFFF, even as references. */
static void print_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
			fputc('?', file);
			text += 2;
		} else if (strchr("<>&\"", *text)) {
			fprintf(file, "&#%d;", *text);
		} else {
			fputc(*text, file);
		}
	}
}

/* One of four shades, so that neighbours differ and a function looks the same everywhere. */
static unsigned shade_of(const char *name)
{
	unsigned hash = 0;

	while (*name)
		hash = hash * 31 + (u8)*name++;
	return hash % 4;
}

/* In a graph with running time, a box has the colour of the state that has most of its time. */
static char class_of_state(const struct box *box)
{
	static const char classes[STATE_COUNT] = {
		[STATE_UNKNOWN] = KIND_UNKNOWN, [STATE_RUNNING] = 'r',
		[STATE_RUNNABLE] = KIND_WAIT,	[STATE_SLEEP] = 'z',
		[STATE_UNINTERRUPTIBLE] = 'd',	[STATE_IOWAIT] = 'o',
		[STATE_STOPPED] = 't',		[STATE_BLOCKED] = 'z',
	};

	for (enum state state = 0; state < STATE_COUNT; state++)
		if (box->state_ns[state] > box->ns / 2)
			return classes[state];
	return KIND_UNKNOWN;
}

/* The box's classes. In a differential graph, a deeper shade is a larger relative change. */
static struct label look_of(const struct flame *graph, const struct box *box)
{
	u64 most_ns = max_u64(box->ns, box->old_ns);
	double change =
		(double)(most_ns - min_u64(box->ns, box->old_ns)) / (double)max_u64(most_ns, 1);

	if (graph->by_state && box->kind != KIND_IDLE)
		return text_label("%c%s", class_of_state(box),
				  box->kind == KIND_KERNEL ? " paler" : "");
	if (!graph->compared)
		return text_label("%c s%u", box->kind, shade_of(box->name));
	if (change < 0.05)
		return text_label("%c", KIND_UNKNOWN);
	return text_label("%c s%d", box->ns > box->old_ns ? KIND_GREW : KIND_SHRANK,
			  (change < 0.75) + (change < 0.5) + (change < 0.25));
}

/* Prints ",[LABEL,NS,CHILD...]", from which the script searches and draws the box. */
static void print_undrawn(struct flame *graph, struct box *box)
{
	if (!box->ns)
		return;

	u64 key[] = { (size_t)box->name, (size_t)map_intern(&graph->names, look_of(graph, box).s) };
	size_t *number = map_slot_key(&graph->label_numbers, key, sizeof(key), sizeof(*number));

	if (!*number) {
		vec_push(&graph->labels, box);
		*number = graph->labels.len;
	}
	fprintf(graph->file, ",[%zu,%llu", *number - 1, box->ns);
	vec_sort(&box->children, widest_first);
	vec_each(child, &box->children)
		print_undrawn(graph, *child);
	fputc(']', graph->file);
}

/* The attribute "[START,CHILD...]" for the children that are too narrow, which come last. */
static void print_undrawn_children(struct flame *graph, const struct box *box, u64 start_ns)
{
	size_t i = 0;

	for (; i < box->children.len && box->children.at[i]->ns >= graph->least_ns; i++)
		start_ns += box->children.at[i]->ns;
	if (i == box->children.len)
		return;
	fprintf(graph->file, " data-undrawn=\"[%llu", start_ns);
	for (; i < box->children.len && box->children.at[i]->ns < graph->least_ns; i++)
		print_undrawn(graph, box->children.at[i]);
	fputs("]\"", graph->file);
}

static void print_labels(const struct flame *graph)
{
	fputs("<defs id=\"labels\">\n", graph->file);
	vec_each(box, &graph->labels) {
		fprintf(graph->file, "<text class=\"%s\">", look_of(graph, *box).s);
		print_text(graph->file, (*box)->name);
		fputs("</text>\n", graph->file);
	}
	fputs("</defs>\n", graph->file);
}

static void print_figures(const struct flame *graph, const struct box *box)
{
	AUTO_VEC strbuf text = { 0 };

	strbuf_printf(&text, " (%s", text_time(box->ns).s);
	if (!rests_on_few_samples(box->ns, box->state_ns[STATE_RUNNING], box->samples))
		strbuf_printf(&text, ", %s", text_share(box->ns, graph->root.ns).s);
	if (graph->compared)
		strbuf_printf(&text, "; was %s", text_time(box->old_ns).s);
	else if (box->samples)
		strbuf_printf(&text, ", %s", text_count(box->samples, "sample").s);
	strbuf_append(&text, ")");
	print_text(graph->file, text.at);
}

/* Each box is an <svg>, which clips its label at any width of the window. */
static void print_box(struct flame *graph, struct box *box, u64 start_ns, size_t depth)
{
	double scale = 100.0 / (double)max_u64(graph->root.ns, 1);
	FILE *file = graph->file;

	fprintf(file,
		"<svg class=\"%s%s\" x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\" "
		"data-start=\"%llu\" data-ns=\"%llu\"",
		look_of(graph, box).s, box->ns < graph->root.ns / LABEL_DIVISOR ? " narrow" : "",
		(double)start_ns * scale, depth * ROW_HEIGHT, (double)box->ns * scale,
		ROW_HEIGHT - 1, start_ns, box->ns);
	if (graph->by_state && box->samples)
		fprintf(file, " data-samples=\"%llu\"", box->samples);
	vec_sort(&box->children, widest_first);
	print_undrawn_children(graph, box, start_ns);
	fputs("><title>", file);
	print_text(file, box->name);
	print_figures(graph, box);
	fputs("</title><rect width=\"100%\" height=\"100%\"/><text x=\"4\" y=\"13\">", file);
	print_text(file, box->name);
	fputs("</text></svg>\n", file);

	vec_each(child, &box->children) {
		if ((*child)->ns >= graph->least_ns)
			print_box(graph, *child, start_ns, depth + 1);
		start_ns += (*child)->ns;
	}
}

static void print_line(FILE *file, const char *attributes, size_t y, const char *text)
{
	fprintf(file, "<text %s x=\"1%%\" y=\"%zu\">", attributes, y);
	print_text(file, text);
	fputs("</text>\n", file);
}

#define KEY(class, words) "<tspan class=\"" class "\">&#9632;</tspan> " words

static const char *legend_of(const struct flame *graph)
{
	if (graph->compared)
		return KEY("m", "grew ") KEY("l", "shrank ") KEY("x", "within 5%");
	if (!graph->by_state)
		return KEY("u", "user ") KEY("k", "kernel ") KEY("w", "waiting for a CPU ")
			KEY("x", "unnamed");
	return KEY("r", "running ") KEY("w", "CPU wait ") KEY("z", "sleep ")
		KEY("d", "uninterruptible ") KEY("o", "I/O wait ") KEY("t", "stopped ")
			KEY("x", "mixed; kernel frames are paler");
}

static void print_header(const struct flame *graph, const struct flame_caption *caption,
			 size_t height)
{
	FILE *file = graph->file;
	AUTO_FREE char *about =
		xasprintf("%s%s", caption->about,
			  graph->least_ns > 1 ? text_label(" Boxes under %s show when you zoom in.",
							   text_time(graph->least_ns).s)
							.s
					      : "");

	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" "
		"height=\"%zu\">\n<title>",
		height);
	print_text(file, caption->title);
	fprintf(file, "</title>\n<style>\n%s</style>\n", embedded_flame_css);
	fputs("<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n", file);
	print_line(file, "id=\"heading\"", 26, caption->title);
	print_line(file, "class=\"note\"", 46, about);
	fprintf(file,
		"<text id=\"status\" x=\"1%%\" y=\"72\">Callers are above what they call, and "
		"width is time: %s</text>\n",
		legend_of(graph));
}

void flame_print(struct flame *graph, FILE *file, const struct flame_caption *caption)
{
	graph->file = file;
	graph->least_ns = least_drawn_ns(graph);

	size_t height = rows_under(graph, &graph->root) * ROW_HEIGHT;
	size_t notes_y = HEADER_HEIGHT + height + 24;

	print_header(graph, caption, notes_y + caption->note_count * NOTE_HEIGHT);
	fprintf(file, "<svg id=\"boxes\" x=\"1%%\" y=\"%d\" width=\"98%%\" height=\"%zu\">\n",
		HEADER_HEIGHT, height);
	print_box(graph, &graph->root, 0, 0);
	fputs("</svg>\n", file);
	print_labels(graph);
	for (size_t i = 0; i < caption->note_count; i++) {
		AUTO_FREE char *note = text_clean(caption->notes[i]);

		print_line(file, "class=\"note\"", notes_y + i * NOTE_HEIGHT, note);
	}
	fprintf(file, "<script><![CDATA[\n%s]]></script>\n</svg>\n", embedded_flame_js);
}

struct error *flame_write(struct flame *graph, int fd, const char *path,
			  const struct flame_caption *caption)
{
	TRY(file_empty_output(fd, path));

	AUTO_FCLOSE FILE *file = fdopen(dup(fd), "w");

	if (!file)
		return error_errno(errno, "cannot write %s", path);
	flame_print(graph, file, caption);
	return error_context(output_flush(&(struct output){ .file = file }), "%s", path);
}
