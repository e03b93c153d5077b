#include "views/requests/list.h"

#include "capture/probes/files.h"
#include "capture/probes/match.h"
#include "output/table.h"

/* In the order that they are listed. */
enum offer_kind { OFFER_MARK, OFFER_USDT, OFFER_FUNCTION };

struct offer {
	enum offer_kind kind;
	char *span; /* both are clean */
	const char *file;
};

struct listing {
	const struct output *out;
	bool named; /* the file at hand was given by --binary */
	struct parser parser;
	struct map seen;
	size_t files;
};

static struct cell get_offer(const void *row, int file)
{
	const struct offer *offer = row;

	return cell_text(file ? offer->file : offer->span);
}

static const struct column columns[] = { { "span", NULL, get_offer, 0 },
					 { "file", NULL, get_offer, 1 } };
static const struct table table = { { &columns[0], &columns[1] }, 2 };

static struct offer offer_of(const struct probe_point *point, const char *file)
{
	static const char *const prefixes[] = { "marked", "usdt", "func" };
	AUTO_FREE char *mark = NULL;
	enum offer_kind kind = probe_match_mark(point, &mark) ? OFFER_MARK
			       : point->is_usdt		      ? OFFER_USDT
							      : OFFER_FUNCTION;
	AUTO_FREE char *span = xasprintf("%s:%s", prefixes[kind], mark ?: point->name);

	return (struct offer){ kind, text_clean(span), file };
}

static int compare_offers(const void *left, const void *right)
{
	const struct offer *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: strcmp(a->span, b->span);
}

/* A library has thousands of functions, which text shows only if it was asked for by name. */
static void print_offers(const struct output *out, const struct offer *offers, size_t count,
			 bool with_functions)
{
	u64 hidden = 0;

	if (out->format == FORMAT_TEXT)
		fprintf(out->file, "%s%s%s\n", output_style(out, STYLE_BOLD), offers->file,
			output_style(out, STYLE_PLAIN));
	for (const struct offer *offer = offers; offer < offers + count; offer++) {
		if (offer > offers && !compare_offers(offer, offer - 1))
			continue;
		if (out->format != FORMAT_TEXT)
			table_stream_row(&table, out, offer);
		else if (with_functions || offer->kind != OFFER_FUNCTION)
			fprintf(out->file, "  %s\n", offer->span);
		else
			hidden++;
	}
	if (hidden)
		fprintf(out->file, "  %s%s, which --binary or --csv lists%s\n",
			output_style(out, STYLE_DIM), text_count(hidden, "function").s,
			output_style(out, STYLE_PLAIN));
}

static struct error *list_file(void *context, const struct code_file *code)
{
	struct listing *listing = context;
	u64 key[] = { code->status.st_dev, code->status.st_ino };
	bool *seen = map_slot_key(&listing->seen, key, sizeof(key), sizeof(*seen));
	CLEANUP(probe_points_free) struct probe_points points = { 0 };
	AUTO_FREE char *file = text_clean(code->path);
	AUTO_VEC VEC(struct offer) offers = { 0 };

	if (*seen)
		return NULL;
	*seen = true;
	TRY(error_context(probe_points_read(&listing->parser, code->fd, true, &points),
			  "cannot read %s", file));
	vec_each(point, &points.points)
		vec_push(&offers, offer_of(point, file));
	vec_sort(&offers, compare_offers);
	if (offers.len)
		print_offers(listing->out, offers.at, offers.len,
			     listing->named || !points.is_library);
	listing->files += offers.len != 0;
	vec_each(offer, &offers)
		free(offer->span);
	return NULL;
}

static struct error *list_processes(struct listing *listing, const u32_vec *ids)
{
	vec_each(id, ids)
		TRY(error_fix(code_files_of_process(*id, list_file, listing),
			      "check the id, and use sudo for another user's process"));
	return NULL;
}

static struct error *list_files(struct listing *listing, const struct settings *settings)
{
	listing->named = true;
	vec_each(path, &settings->binaries)
		TRY(code_file_at(*path, 0, list_file, listing));
	listing->named = false;
	if (settings->command)
		TRY(code_file_of_command(settings->command[0], 0, list_file, listing));
	TRY(list_processes(listing, &settings->selection.pids));
	TRY(list_processes(listing, &settings->selection.tids));
	if (listing->files)
		return NULL;
	return error_new("no probes or function names were found; the program may be missing, "
			 "stripped or a script. With -p, its libraries are listed too");
}

struct error *requests_list(struct session *session)
{
	const struct settings *settings = session->settings;
	struct listing listing = { .out = &session->out };

	if (settings->input || !(settings->command || settings->binaries.len ||
				 settings->selection.pids.len || settings->selection.tids.len))
		return error_usage("--list shows what a program offers; name one with -p PID, "
				   "--binary FILE or `-- CMD`, which is not run");
	/* No command runs, so standard output is free for the list. */
	if (settings->output)
		TRY(session_open_output(session));
	if (session->out.format == FORMAT_CSV)
		table_stream_header(&table, &session->out);

	struct error *error = list_files(&listing, settings);

	parser_free(&listing.parser);
	map_free(&listing.seen);
	return error;
}
