#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "convert/convert.h"
#include "stream/recording.h"

static struct error *copy_events(struct source *source, struct recording_writer *writer)
{
	while (!source->done) {
		confine_progress();
		TRY(source->pump(source, &writer->sink));
	}
	TRY(source->finish(source, &writer->sink));
	return recording_writer_finish(writer);
}

static struct error *convert(int output)
{
	struct source *source;

	TRY(convert_open(&source));

	struct recording_writer *writer = recording_writer_open(output, &source->info);
	struct error *error = copy_events(source, writer);

	recording_writer_free(writer);
	source->close(source);
	return error;
}

int main(int argc, char **argv)
{
	if (argc > 1 || isatty(STDIN_FILENO) || isatty(STDOUT_FILENO)) {
		fprintf(stderr, "%s is run by `schedwhy -i TRACE`\n", basename(argv[0]));
		return 2;
	}

	/* The libraries print to both streams. */
	int output = dup(STDOUT_FILENO), stderr_fd = dup(STDERR_FILENO);
	int null = open("/dev/null", O_WRONLY);
	bool quiet = dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0;
	struct error *error = quiet ? convert(output) : error_errno(errno, "cannot open /dev/null");

	if (!error)
		return 0;
	dprintf(stderr_fd, "%s\n", error->message);
	_exit(1); /* after a failure the libraries do not free everything */
}
