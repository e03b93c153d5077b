#include "views/timeline/objects.h"

#include "base/text.h"

static const struct wait_site *site_at(const struct timeline *timeline, const struct track *track,
				       size_t index)
{
	const struct track_span *span = &track->spans.at[index];

	return state_is_blocked(span->state) && span->site ? &timeline->sites.all.at[span->site]
							   : NULL;
}

/* Returns the object's words, which the caller frees, or NULL if there is no such block. */
static char *longest_block(const struct timeline *timeline, const struct track *track,
			   size_t *index)
{
	char *words = NULL;

	for (size_t i = 0; i < track->spans.len; i++) {
		const struct wait_site *site = site_at(timeline, track, i);

		if (!site || (words && track_span_ns(track, i) <= track_span_ns(track, *index)) ||
		    wait_site_kind(timeline->evidence, site) == BLOCK_IDLE)
			continue;

		char *object = wait_site_object(timeline->evidence, site);

		if (object) {
			free(words);
			words = object;
			*index = i;
		}
	}
	return words;
}

static void say_holder(strbuf *text, const struct model *model, const struct wait_site *site)
{
	const struct thread *holder = model->threads.at[site->holder];

	if (site->held_percent)
		strbuf_printf(text, ", held by %s %u", text_comm(holder->comm).s, holder->tid);
	if (site->held_percent && site->held_percent < 100)
		strbuf_printf(text, " for %u%% of that", site->held_percent);
}

void timeline_print_objects(const struct output *out, const struct timeline *timeline,
			    const struct summary *summary, size_t rows)
{
	const char *title =
		"\nEach thread's longest wait for a lock, a file, a peer or the like:\n";

	for (const struct summary_row *row = summary->rows.at; row < summary->rows.at + rows;
	     row++) {
		const struct track *track = tracks_at(&timeline->threads, row->thread->index);
		size_t index = 0;
		AUTO_FREE char *object = longest_block(timeline, track, &index);
		AUTO_VEC strbuf text = { 0 };

		if (!object)
			continue;
		strbuf_printf(
			&text, "%s %u: %s from %s for %s", row->name, row->thread->tid,
			text_time(track_span_ns(track, index)).s,
			text_offset(track->spans.at[index].start_ns - timeline->model->origin_ns).s,
			object);
		say_holder(&text, timeline->model, site_at(timeline, track, index));
		fputs(title, out->file);
		title = "";
		output_paragraph(out, "  ", text.at);
	}
}
