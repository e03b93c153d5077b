/* `top` for pipes and files. */
#include <time.h>

#include "output/findings.h"
#include "output/stat.h"
#include "views/top/parts.h"

static u64 end_ns(const struct summary *summary)
{
	return summary->start_ns + summary->window_ns;
}

static struct label wall_clock(const struct summary *summary)
{
	time_t seconds =
		(time_t)((end_ns(summary) + (u64)summary->model->info->realtime_offset_ns) /
			 NS_PER_S);
	struct label label = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(label.s, sizeof(label.s), "%T", &local);
	return label;
}

static void print_text(const struct output *out, const struct list *list, size_t limit, bool first)
{
	const struct summary *threads = list->threads;
	struct findings findings = findings_of(threads, NULL);

	fprintf(out->file, "%s%s, %s: %s\n", first ? "" : "\n", wall_clock(threads).s,
		text_time(threads->window_ns).s, heading_load(threads).s);
	if (threads->lost_events)
		fprintf(out->file, "%s lost.\n", text_count(threads->lost_events, "event").s);
	table_print_text(&list->table, out, ROWS_OF(&list->rows), limit);
	vec_each(finding, &findings) {
		AUTO_FREE char *text = finding_text(&findings, finding);

		output_paragraph(out, "", text);
	}
	findings_free(&findings);
}

static struct cell get_start(const void *row, int unused)
{
	return cell_time(((const struct summary_row *)row)->start_ns);
}

static void print_csv(const struct output *out, const struct list *list, struct table table,
		      bool first)
{
	static const struct column start = { "start_ns", NULL, get_start };

	table_add(&table, &start);
	if (first)
		table_stream_header(&table, out);
	vec_each(row, &list->rows)
		table_stream_row(&table, out, row);
}

static void print_json(const struct output *out, const struct list *list, struct table figures)
{
	struct json_document document = json_document_begin(out, list->threads);
	struct findings findings = findings_of(list->threads, NULL);

	json_document_findings(&document, &findings);
	json_document_rows(&document, list->by == BY_THREAD ? "threads" : "groups", &figures,
			   ROWS_OF(&list->rows));
	json_document_end(&document);
	findings_free(&findings);
}

void top_print(const struct output *out, const struct list *list, size_t limit, bool first)
{
	if (out->format == FORMAT_TEXT) {
		print_text(out, list, limit, first);
		return;
	}

	struct table figures = stat_table(list->shown, out->format);

	table_add(&figures, &top_columns[TOP_P99]);
	if (out->format == FORMAT_CSV)
		print_csv(out, list, figures, first);
	else
		print_json(out, list, figures);
}
