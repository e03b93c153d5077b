/* perf.data, as a file or in pipe mode, in either byte order. */
#include <string.h>

#include "imported.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size >= 8 && (!memcmp(data, "PERFILE2", 8) || !memcmp(data, "2ELIFREP", 8)))
		import_bytes(data, size);
	return 0;
}
