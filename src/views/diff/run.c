#include "views/diff/run.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "views/diff/collect.h"

static size_t hex_digits(const char *text)
{
	return strspn(text, "0123456789abcdefABCDEF");
}

/* The length of the number at `text`: decimal, an address, or a long hexadecimal name. */
static size_t number_length(const char *text)
{
	enum { LONG_HEX = 12 };

	if (starts_with(text, "0x"))
		return 2 + hex_digits(text + 2);
	return hex_digits(text) >= LONG_HEX ? hex_digits(text) : strspn(text, "0123456789");
}

const char *run_stem(struct map *strings, const char *name)
{
	AUTO_FREE char *stem = xstrdup(name);
	char *to = stem;

	while (*name) {
		/* text_clean writes a byte as \xNN, which is no number. */
		size_t escape = starts_with(name, "\\x") ? strnlen(name, 4) : 1;
		size_t digits = number_length(name);

		if (digits)
			*to++ = '*';
		else
			to = mempcpy(to, name, escape);
		name += digits ?: escape;
	}
	*to = '\0';
	return map_intern(strings, stem);
}

static struct error *read_trace(run_vec *runs, const char *path, const struct run_request *request)
{
	AUTO_FREE char *clean_path = text_clean(path);
	struct settings settings = request->settings;

	for (size_t i = 0; i < ARRAY_SIZE(request->outputs); i++)
		if (file_is_same(path, request->outputs[i]))
			return error_usage("the output would overwrite %s; choose another path",
					   path);
	settings.input = path;
	vec_push(runs, (struct run){ .path = map_intern(request->strings, clean_path) });

	struct session *session = session_new(&settings);
	struct error *error = run_collect(&runs->at[runs->len - 1], session, request);

	session_close(session, NULL);
	/* Most errors of a source name the file already. */
	return error && !strstr(error->message, path) ? error_context(error, "%s", path) : error;
}

/* Not hidden files, nor the copies that `record` and `perf record` keep of what they replace. */
static int is_trace(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && !(suffix && !strcmp(suffix, ".old"));
}

static struct error *read_folder(run_vec *runs, const char *folder,
				 const struct run_request *request)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_trace, versionsort);
	struct error *error = NULL;

	if (count < 0)
		return error_errno(errno, "cannot read %s", folder);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path =
			xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
				  entries[i]->d_name);

		if (!error)
			error = read_trace(runs, path, request);
		free(entries[i]);
	}
	return count ? error
		     : error_new("%s holds no traces; put a recording of each run in it", folder);
}

/* LTTng's traces are folders too. */
static bool is_ctf(const char *folder)
{
	AUTO_FREE char *metadata = xasprintf("%s/metadata", folder);
	AUTO_FREE char *session_metadata = xasprintf("%s/kernel/metadata", folder);

	return !access(metadata, F_OK) || !access(session_metadata, F_OK);
}

struct error *runs_read(run_vec *runs, const char *path, const struct run_request *request)
{
	struct stat status;

	if (strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode) &&
	    !is_ctf(path))
		return read_folder(runs, path, request);
	return read_trace(runs, path, request);
}

void runs_free(run_vec *runs)
{
	vec_each(run, runs) {
		map_each(struct run_pool, pool, &run->pools) {
			vec_free(&pool->waits);
			distribution_free(&pool->delays);
		}
		vec_each(spans, &run->spans)
			distribution_free(&spans->lengths);
		vec_each(finding, &run->findings)
			vec_free(&finding->tids);
		map_free(&run->pools);
		vec_free(&run->spans);
		vec_free(&run->findings);
		distribution_free(&run->outer_spans);
		stack_profile_free(&run->profile);
	}
	vec_free(runs);
}
