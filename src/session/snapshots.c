#include "session/snapshots.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "session/prologue.h"
#include "stream/flight.h"
#include "stream/recording.h"

/* Only files named exactly as ours are ever deleted. Their names sort by age. */
#define DIGITS2 "[0-9][0-9]"
#define DIGITS6 DIGITS2 DIGITS2 DIGITS2
#define NAME_PATTERN "watch-" DIGITS2 DIGITS6 "T" DIGITS6 "." DIGITS6 "Z" SUFFIX
#define SUFFIX ".swy"

struct snapshots {
	struct snapshots_limits limits;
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

struct error *snapshots_open(const struct snapshots_limits *limits, const struct model *model,
			     struct snapshots **out)
{
	AUTO_CLOSE int dir_fd = -1;

	TRY(error_fix(open_directory(limits->directory, &dir_fd),
		      "give --save a folder that you can write to"));

	struct snapshots *snapshots = *out = NEW(struct snapshots);

	snapshots->limits = *limits;
	snapshots->model = model;
	snapshots->past = model_new(model->info, model->filter);
	snapshots->flight = flight_new(limits->memory_bytes, &snapshots->past->sink);
	snapshots->dir_fd = dir_fd;
	dir_fd = -1;
	return NULL;
}

void snapshots_free(struct snapshots *snapshots)
{
	if (!snapshots)
		return;
	flight_free(snapshots->flight);
	model_free(snapshots->past);
	close(snapshots->dir_fd);
	free(snapshots);
}

struct sink *snapshots_sink(struct snapshots *snapshots)
{
	return flight_sink(snapshots->flight);
}

struct error *snapshots_drop_before(struct snapshots *snapshots, u64 time_ns)
{
	return flight_drop_before(snapshots->flight, max_u64(time_ns, snapshots->model->origin_ns));
}

void snapshots_forget(struct snapshots *snapshots)
{
	model_each_thread(thread, snapshots->past)
		if (thread->ended ||
		    (!thread->traced && !model_find(snapshots->model, thread->tid)))
			model_forget(snapshots->past, thread);
}

static struct error *write_events(const struct snapshots *snapshots, const char *note,
				  struct sink *sink)
{
	struct event end = { .time_ns = snapshots->model->now_ns,
			     .tid = TID_NONE,
			     .cpu = CPU_NONE,
			     .kind = EV_CLOCK };

	TRY(sink_note(sink, "%s", note));
	TRY(prologue_write(snapshots->past, snapshots->model, sink));
	TRY(flight_replay(snapshots->flight, sink));
	return sink_put(sink, &end);
}

static struct error *write_recording(const struct snapshots *snapshots, const char *note, int fd,
				     struct saved_snapshot *kept)
{
	struct source_info info = *snapshots->model->info;

	info.start_ns = snapshots->past->now_ns;
	info.features &= ~FEATURE_ESTIMATES;

	struct recording_writer *writer = recording_writer_open(fd, &info);
	struct text_definer definer = text_definer_over(snapshots->model, &writer->sink);
	struct error *error = write_events(snapshots, note, &definer.sink);

	map_free(&definer.defined);
	if (!error)
		error = recording_writer_finish(writer);
	kept->bytes = writer->bytes;
	kept->window_ns = snapshots->model->now_ns - info.start_ns;
	recording_writer_free(writer);
	if (!error && kept->bytes > snapshots->limits.disk_bytes)
		return error_new("it takes %s, which is over --max-disk",
				 text_bytes(kept->bytes).s);
	return error;
}

static int is_ours(const struct dirent *entry)
{
	return !fnmatch(NAME_PATTERN, entry->d_name, 0);
}

/* Keeps the newest files that fit in `room`. */
static void prune(const struct snapshots *snapshots, u64 room)
{
	AUTO_FREE struct dirent **entries = NULL;
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", snapshots->dir_fd);
	u64 used = 0;

	for (int i = scandir(path, &entries, is_ours, alphasort); i-- > 0;) {
		struct stat status;

		if (!fstatat(snapshots->dir_fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode) && (used += (u64)status.st_size) > room)
			unlinkat(snapshots->dir_fd, entries[i]->d_name, 0);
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

struct error *snapshots_save(struct snapshots *snapshots, const char *note,
			     struct saved_snapshot *kept)
{
	struct label name = name_for_now(), unfinished = text_label(".%s", name.s);

	TRY(snapshots_drop_before(snapshots, 0));

	AUTO_CLOSE int fd = openat(snapshots->dir_fd, unfinished.s,
				   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct error *error = fd < 0 ? error_errno(errno, "cannot create a file")
				     : write_recording(snapshots, note, fd, kept);

	if (!error) {
		prune(snapshots, snapshots->limits.disk_bytes - kept->bytes);
		if (renameat(snapshots->dir_fd, unfinished.s, snapshots->dir_fd, name.s))
			error = error_errno(errno, "cannot name the file");
	}
	if (error && fd >= 0)
		unlinkat(snapshots->dir_fd, unfinished.s, 0);
	kept->path = error ? NULL : xasprintf("%s/%s", snapshots->limits.directory, name.s);
	return error_context(error, "cannot save a recording in %s", snapshots->limits.directory);
}
