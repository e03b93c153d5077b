/* Perfetto traces. */
#include "imported.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	import_bytes(data, size);
	return 0;
}
