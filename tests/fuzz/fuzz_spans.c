/* Logs of spans: whatever is accepted comes back whole and in order. */
#include <sys/mman.h>

#include "base/text.h"
#include "import/spans/log.h"
#include "imported.h"

static void read_back(struct span_log *log)
{
	u64 count = 0, last_ns = 0;

	for (const struct logged_span *span; (span = span_log_peek(log)); count++) {
		require(span->start_ns >= last_ns && span->end_ns >= span->start_ns,
			"spans are in order");
		require(strlen(span_log_name(log, span->name)) <= 1 << 20, "a name is bounded");
		last_ns = span->start_ns;
		require(!span_log_advance(log), "the next span can be read");
	}
	require(count == span_log_facts(log)->count, "no span is lost");
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct span_log *log;

	require(fd >= 0 && !file_write_all(fd, data, size), "the input is stored");

	struct error *error = span_log_open(text_label("/proc/self/fd/%d", fd).s, &log);

	if (!error)
		read_back(log);
	error_free(error);
	span_log_close(log);
	return 0;
}
