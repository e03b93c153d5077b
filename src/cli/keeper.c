#include "cli/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/prologue.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "stream/flight.h"
#include "stream/recording.h"

/* Only files named exactly as ours are ever deleted. Their names sort by age. */
#define DIGITS2 "[0-9][0-9]"
#define DIGITS6 DIGITS2 DIGITS2 DIGITS2
#define NAME_PATTERN "watch-" DIGITS2 DIGITS6 "T" DIGITS6 "." DIGITS6 "Z" SUFFIX
#define SUFFIX ".swy"

struct keeper {
	struct keeper_limits limits;
	const struct model *model;
	struct model *past; /* as things stood at the oldest event that is kept */
	struct flight *flight;
	int dir_fd;
};

static struct error *open_directory(const char *path, int *fd)
{
	AUTO_FREE char *inside = xasprintf("%s/", path);
	AUTO_CLOSE int folder = -1;

	TRY(file_make_folder(path));
	TRY(file_open_parent(inside, &folder, NULL));
	if (folder < 0)
		return error_errno(-folder, "cannot save to %s", path);
	*fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0 || faccessat(*fd, ".", W_OK, AT_EACCESS))
		return error_errno(errno, "cannot save to %s", path);
	return NULL;
}

struct error *keeper_open(const struct keeper_limits *limits, const struct model *model,
			  struct keeper **out)
{
	AUTO_CLOSE int dir_fd = -1;

	TRY(error_fix(open_directory(limits->directory, &dir_fd),
		      "give --save a folder that you can write to"));

	struct keeper *keeper = *out = NEW(struct keeper);

	keeper->limits = *limits;
	keeper->model = model;
	keeper->past = model_new(model->info, model->filter);
	keeper->flight = flight_new(limits->memory_bytes, &keeper->past->sink);
	keeper->dir_fd = dir_fd;
	dir_fd = -1;
	return NULL;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	flight_free(keeper->flight);
	model_free(keeper->past);
	close(keeper->dir_fd);
	free(keeper);
}

struct sink *keeper_sink(struct keeper *keeper)
{
	return flight_sink(keeper->flight);
}

struct error *keeper_drop_before(struct keeper *keeper, u64 time_ns)
{
	return flight_drop_before(keeper->flight, max_u64(time_ns, keeper->model->origin_ns));
}

void keeper_forget(struct keeper *keeper)
{
	model_each_thread(thread, keeper->past)
		if (thread->ended || (!thread->traced && !model_find(keeper->model, thread->tid)))
			model_forget(keeper->past, thread);
}

static struct error *write_events(const struct keeper *keeper, const char *note, struct sink *sink)
{
	struct event end = {
		.time_ns = keeper->model->now_ns, .tid = TID_NONE, .cpu = CPU_NONE, .kind = EV_CLOCK
	};

	TRY(sink_note(sink, "%s", note));
	TRY(prologue_write(keeper->past, keeper->model, sink));
	TRY(flight_replay(keeper->flight, sink));
	return sink_put(sink, &end);
}

static struct error *write_recording(const struct keeper *keeper, const char *note, int fd,
				     struct kept *kept)
{
	struct source_info info = *keeper->model->info;

	info.start_ns = keeper->past->now_ns;
	info.sees &= ~(SEES_STACKS | SEES_ESTIMATES);

	struct recording_writer *writer = recording_writer_open(fd, &info);
	struct error *error = write_events(keeper, note, &writer->sink);

	if (!error)
		error = recording_writer_finish(writer);
	kept->bytes = writer->bytes;
	kept->window_ns = keeper->model->now_ns - info.start_ns;
	recording_writer_free(writer);
	if (!error && kept->bytes > keeper->limits.disk_bytes)
		return error_new("it takes %s, which is over --max-disk",
				 text_bytes(kept->bytes).s);
	return error;
}

static int is_ours(const struct dirent *entry)
{
	return !fnmatch(NAME_PATTERN, entry->d_name, 0);
}

/* Keeps the newest files that fit in `room`. */
static void prune(const struct keeper *keeper, u64 room)
{
	AUTO_FREE struct dirent **entries = NULL;
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", keeper->dir_fd);
	u64 used = 0;

	for (int i = scandir(path, &entries, is_ours, alphasort); i-- > 0;) {
		struct stat status;

		if (!fstatat(keeper->dir_fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode) && (used += (u64)status.st_size) > room)
			unlinkat(keeper->dir_fd, entries[i]->d_name, 0);
		free(entries[i]);
	}
}

static struct label name_for_now(void)
{
	struct timespec now = clock_timespec(clock_ns(CLOCK_REALTIME));
	struct tm utc;
	char date[32];

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
	return text_label("watch-%s.%06ldZ" SUFFIX, date, now.tv_nsec / 1000);
}

struct error *keeper_save(struct keeper *keeper, const char *note, struct kept *kept)
{
	struct label name = name_for_now(), unfinished = text_label(".%s", name.s);

	TRY(keeper_drop_before(keeper, 0));

	AUTO_CLOSE int fd =
		openat(keeper->dir_fd, unfinished.s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct error *error = fd < 0 ? error_errno(errno, "cannot create a file")
				     : write_recording(keeper, note, fd, kept);

	if (!error) {
		prune(keeper, keeper->limits.disk_bytes - kept->bytes);
		if (renameat(keeper->dir_fd, unfinished.s, keeper->dir_fd, name.s))
			error = error_errno(errno, "cannot name the file");
	}
	if (error && fd >= 0)
		unlinkat(keeper->dir_fd, unfinished.s, 0);
	kept->path = error ? NULL : xasprintf("%s/%s", keeper->limits.directory, name.s);
	return error_context(error, "cannot save a recording in %s", keeper->limits.directory);
}
