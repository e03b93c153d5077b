/* What the confined parser reads: ELF with its DWARF, Go's table and perf maps, in this process. */
#include <sys/mman.h>
#include <unistd.h>

#include "imported.h"
#include "sym/confined/binary.h"
#include "sym/confined/demangle.h"
#include "sym/confined/serve.h"

enum { ELF = 1, PERF_MAP = 2, CODE_AT = 0x10000, STACK_AT = 0x7000000, STACK_WORDS = 32 };

/* Bytes of the input, so that the fuzzer steers the walk. Most words point at code or the stack. */
static u64 word_of(const u8 *data, size_t size, size_t index)
{
	u64 low = data[index * 2 % size] << 8 | data[(index * 2 + 1) % size];

	return index % 3 ? CODE_AT + low % size : STACK_AT + low % (STACK_WORDS * sizeof(u64));
}

static void unwind_from(struct server *server, u64 offset, const u8 *data, size_t size)
{
	size_t bytes = sizeof(struct unwind_question) + sizeof(struct unwind_region) +
		       STACK_WORDS * sizeof(u64);
	AUTO_FREE struct unwind_question *question = xcalloc(1, bytes);
	u64 *stack = (u64 *)&question->regions[1];

	for (size_t i = 0; i < UNWIND_REGISTERS; i++)
		question->registers[i] = STACK_AT;
	question->registers[UNWIND_PC] = CODE_AT + offset;
	question->regions[question->region_count++] =
		(struct unwind_region){ CODE_AT, CODE_AT + size, 0, ELF };
	question->stack_size = STACK_WORDS * sizeof(u64);
	question->frame_chain_count = 4;
	for (size_t i = 0; i < STACK_WORDS; i++)
		question->frame_chain[i] = stack[i] = word_of(data, size, offset + i);
	server_answer(server, &(struct question){ ASK_UNWIND }, -1, question, bytes);

	const struct unwound *walk = (const void *)server->data.at;

	if (!walk->count || walk->count > MAX_FRAMES)
		abort();
	for (size_t i = 0; i < walk->count; i++)
		if (walk->slots[i] != SLOT_NONE &&
		    walk->slots[i] + sizeof(u64) > question->stack_size)
			abort();
}

static void read_as_go_table(const u8 *data, size_t size)
{
	struct go_table table = go_table_of(data, size, CODE_AT);
	struct symtab functions = { 0 };

	go_add_functions(&table, &functions);
	vec_each(symbol, &functions.symbols)
		go_frame_at(&table, symbol->start + symbol->size / 2);
	symtab_free(&functions);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", 0);
	AUTO_FREE char *name = xstrndup((const char *)data, size);
	struct server server = { 0 };
	const struct question reads[] = {
		{ ASK_READ_ELF, ELF, .number = READ_LINES },
		{ ASK_READ_DEBUG, ELF },
		{ ASK_READ_SHARED, ELF },
		{ ASK_READ_PERF_MAP, PERF_MAP },
		{ ASK_READ_PROBES, .number = true },
	};

	if (!size || write(fd, data, size) != (ssize_t)size)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++)
		server_answer(&server, &reads[i], fd, "", 0);
	for (u64 offset = 0; offset < size; offset += 7 + offset / 32) {
		server_answer(&server, &(struct question){ ASK_CODE_NAME, ELF, offset }, -1, "", 0);
		server_answer(&server, &(struct question){ ASK_DATA_NAME, ELF, 0, offset }, -1, "",
			      0);
		server_answer(&server, &(struct question){ ASK_CODE_NAME, PERF_MAP, offset }, -1,
			      "", 0);
		unwind_from(&server, offset, data, size);
	}
	server_free(&server);
	read_as_go_table(data, size);
	free(demangle_symbol(name));
	return 0;
}
