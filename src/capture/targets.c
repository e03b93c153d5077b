#include "capture/targets.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"

struct status {
	u32 tgid;
	u32 threads;
	bool dead;
};

static const char *field_of(const char *text, const char *name)
{
	const char *found = strstr(text, name);

	return found ? found + strlen(name) : "";
}

static bool read_status(u32 tid, struct status *status)
{
	char text[8192];

	if (file_read(text, sizeof(text), "/proc/%u/status", tid) <= 0)
		return false;

	char state = *field_of(text, "\nState:\t");

	status->tgid = (u32)strtoul(field_of(text, "\nTgid:"), NULL, 10);
	status->threads = (u32)strtoul(field_of(text, "\nThreads:"), NULL, 10);
	status->dead = state == 'Z' || state == 'X';
	return true;
}

/* /proc shows another pid namespace than ours after `unshare -p` without a new mount. */
static bool proc_is_ours(void)
{
	char self[32] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static bool exists(u32 id)
{
	return !kill((pid_t)id, 0) || errno == EPERM;
}

bool target_has_ended(u32 id, bool process)
{
	struct status status;

	if (!proc_is_ours() || !read_status(id, &status))
		return !exists(id);
	return status.dead && !(process && status.threads > 1);
}

static struct error *check_id(u32 id, bool process)
{
	const char *noun = process ? "process" : "thread";
	struct status status;

	if (!exists(id))
		return error_new(
			"there is no %s %u; look it up with `ps -%s`, or select by name with -n",
			noun, id, process ? "e" : "eL");
	if (process && proc_is_ours() && read_status(id, &status) && status.tgid != id)
		return error_new("%u is a thread of process %u; use -t %u for the thread or -p %u "
				 "for the process",
				 id, status.tgid, id, status.tgid);
	if (target_has_ended(id, process))
		return error_new(
			"%s %u has already ended; to trace from the start, use `schedwhy -- CMD`",
			noun, id);
	return NULL;
}

struct error *targets_select(const struct live_spec *spec, const struct cgroups *cgroups,
			     struct selection *selection)
{
	selection->all = spec->all;
	selection->no_children = spec->no_children;
	vec_each(pid, &spec->pids) {
		TRY(check_id(*pid, true));
		vec_push(&selection->pids, *pid);
	}
	vec_each(tid, &spec->tids) {
		TRY(check_id(*tid, false));
		vec_push(&selection->tids, *tid);
	}
	if (spec->names.len > MAX_GLOBS)
		return error_usage("-n can be given up to %d times; join names with * or [..]",
				   MAX_GLOBS);
	vec_each(name, &spec->names)
		TRY(pattern_compile(*name, vec_slot(&selection->globs, selection->globs.len)));
	vec_each(path, &spec->cgroups) {
		char *directory;

		TRY(cgroups_resolve(cgroups, *path, &directory));
		vec_push(&selection->cgroups, directory);
	}
	return NULL;
}

void targets_free(struct selection *selection)
{
	vec_each(directory, &selection->cgroups)
		free((char *)*directory);
	vec_free(&selection->cgroups);
	vec_free(&selection->globs);
	vec_free(&selection->tids);
	vec_free(&selection->pids);
}

char *targets_title(const struct live_spec *spec)
{
	AUTO_VEC strbuf title = { 0 };

	for (char **word = spec->command; word && *word; word++)
		strbuf_printf(&title, "%s%s", title.len ? " " : "", *word);
	if (spec->all)
		strbuf_printf(&title, "%severything", title.len ? ", " : "");
	vec_each(pid, &spec->pids)
		strbuf_printf(&title, "%spid %u", title.len ? ", " : "", *pid);
	vec_each(tid, &spec->tids)
		strbuf_printf(&title, "%stid %u", title.len ? ", " : "", *tid);
	vec_each(name, &spec->names)
		strbuf_printf(&title, "%s%s", title.len ? ", " : "", *name);
	vec_each(path, &spec->cgroups)
		strbuf_printf(&title, "%scgroup %s", title.len ? ", " : "", *path);
	return xstrdup(strbuf_string(&title));
}
