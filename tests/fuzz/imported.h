/* Imports bytes as a file, through the model, and checks that the result adds up. */
#pragma once

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "import/import.h"
#include "model/model.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "violated: %s\n", what);
	abort();
}

static bool succeeded(struct error *error)
{
	require(!error || (*error->message && !strchr(error->message, '\n')),
		"an error is one line");
	error_free(error);
	return !error;
}

static void replay(struct source *source)
{
	struct filter everything = { .to_ns = NEVER };
	struct model *model = model_new(&source->info, &everything);

	while (!source->done && succeeded(source->pump(source, &model->sink)))
		;
	succeeded(source->finish(source, &model->sink));
	model_finish(model);
	model_each_thread(thread, model) {
		struct totals totals = model_thread_totals(model, thread);

		require(totals_wall_ns(&totals) <= model_window_ns(model),
			"wall time fits the window");
	}
	model_free(model);
}

static void import_bytes(const u8 *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct source *source;

	require(fd >= 0 && !file_write_all(fd, data, size), "the input is stored");
	if (!succeeded(import_open(text_label("/proc/self/fd/%d", fd).s, &source)))
		return;
	replay(source);
	source->close(source);
}
