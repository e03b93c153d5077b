#include "cli/slips.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "import/import.h"

static PRINTF(1, 2) void hint(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *raw = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *text = text_clean(raw);

	fprintf(stderr, "schedwhy: hint: %s\n", text);
}

static bool has_extension(const char *path, const char *extension)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && !strcasecmp(dot + 1, extension);
}

/* Only a regular file is read, since reading a pipe or a device would take its data. */
static bool is_trace(const char *path)
{
	struct stat status;
	char start[16];
	ssize_t size = stat(path, &status) || !S_ISREG(status.st_mode)
			       ? 0
			       : file_read_at(AT_FDCWD, path, start, sizeof(start));

	return size > 0 && import_has_magic(start, (size_t)size);
}

struct error *slips_stray_word(const struct view *view, const struct settings *settings,
			       const char *word)
{
	const struct selection *selection = &settings->selection;

	if (options_find_view(word))
		return error_usage("the view comes first; write `schedwhy %s OPTIONS`", word);
	if (starts_with(word, "\u2013") || starts_with(word, "\u2014"))
		return error_usage("'%s' starts with a typographic dash; type it with - or --",
				   word);
	if (isdigit((u8)*word) && (selection->pids.len || selection->tids.len))
		return error_usage(
			"unexpected '%s'; join several ids with commas, as `pgrep -d,` does", word);
	if ((view->takes & TAKES_INPUT) && is_trace(word))
		return error_usage(settings->input ? "unexpected '%s'; -i reads one file at a time"
						   : "unexpected '%s'; put a file after -i",
				   word);
	if (selection_has_names(selection) && !access(word, F_OK))
		return error_usage("unexpected '%s'; quote a pattern so that the shell leaves it "
				   "alone, and put a command after --",
				   word);
	return error_usage("unexpected '%s'; put a command after -- and a file after -i, "
			   "or see `schedwhy --help` for the views",
			   word);
}

struct error *slips_check_output(const struct view *view, const char *option, const char *path)
{
	if (!strcmp(view->name, "record") || !strcmp(path, "-"))
		return NULL;
	if (is_trace(path))
		return error_usage("--%s would overwrite the trace %s with a report; read it with "
				   "-i, or make a new one with `schedwhy record -o FILE`",
				   option, path);
	if (has_extension(path, "swy"))
		return error_usage("%s writes a report, not a recording; use `schedwhy record -o "
				   "%s`, or another name",
				   view->name, path);
	return NULL;
}

static void hint_format(const struct settings *settings)
{
	const char *format = settings->json ? "JSON" : settings->csv ? "CSV" : "text";
	bool json =
		has_extension(settings->output, "json") || has_extension(settings->output, "jsonl");

	if (json ? !settings->json : has_extension(settings->output, "csv") && !settings->csv)
		hint("%s gets %s, whatever its name; use %s", settings->output, format,
		     json ? "--json" : "--csv");
}

void slips_hint_settings(const struct view *view, const struct settings *settings)
{
	if (view->takes & TAKES_FORMATS)
		hint_format(settings);
	if (strcmp(view->name, "timeline") != 0 && has_extension(settings->output, "html"))
		hint("%s does not write HTML; `schedwhy timeline -o %s` does", view->name,
		     settings->output);
	if (settings->selection.no_children && !settings->selection.pids.len)
		hint("--no-children has no effect without -p");
	if (settings->input && (settings->poll_ns || settings->buffer_bytes))
		hint("%s has no effect on a file", settings->poll_ns ? "--poll" : "--buffer");
}

void slips_hint_cpus(const u32_vec *cpus)
{
	long count = sysconf(_SC_NPROCESSORS_CONF);

	vec_each(cpu, cpus)
		if (*cpu >= count &&
		    access(text_label("/sys/devices/system/cpu/cpu%u", *cpu).s, F_OK))
			return hint("this machine has no CPU %u; it has %s, numbered from 0", *cpu,
				    text_count((u64)count, "CPU").s);
}
