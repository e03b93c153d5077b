/* Stands in for libFuzzer in ordinary builds: gives a target each file that matches a pattern. */
#include <glob.h>
#include <sys/stat.h>

#include "imported.h"

static void replay(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct stat status;

	if (!file || fstat(fileno(file), &status))
		abort();

	AUTO_FREE u8 *data = xcalloc((size_t)status.st_size, 1);

	puts(path);
	fflush(stdout);
	LLVMFuzzerTestOneInput(data, fread(data, 1, (size_t)status.st_size, file));
}

int main(int argc, char **argv)
{
	glob_t found;

	if (argc != 2 || glob(argv[1], 0, NULL, &found))
		return 2;
	for (size_t i = 0; i < found.gl_pathc; i++)
		replay(found.gl_pathv[i]);
	globfree(&found);
	return 0;
}
