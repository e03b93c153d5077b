#include "sym/perf_sample.h"

#include <linux/perf_event.h>

/* The DWARF number of one of perf's registers, or -1. */
static int dwarf_number(int perf_number)
{
#ifdef __aarch64__
	return perf_number < UNWIND_REGISTERS ? perf_number : -1;
#else
	enum { PERF_R8 = 16, PERF_R15 = 23 };
	static const int first[] = { 0, 3, 2, 1, 4, 5, 6, UNWIND_SP, UNWIND_PC };

	if (perf_number < (int)ARRAY_SIZE(first))
		return first[perf_number];
	return perf_number >= PERF_R8 && perf_number <= PERF_R15 ? perf_number - 8 : -1;
#endif
}

/* False unless the sample has the state of a 64-bit thread. */
static bool read_user_state(struct cursor *sample, u64 register_mask, struct user_state *state)
{
	u64 abi = cursor_u64(sample);

	*state = (struct user_state){ 0 };
	for (int number = 0; abi && number < 64; number++) {
		u64 value = register_mask >> number & 1 ? cursor_u64(sample) : 0;

		if (dwarf_number(number) >= 0)
			state->registers[dwarf_number(number)] = value;
	}

	u64 room = cursor_u64(sample);

	state->stack = cursor_take(sample, room);
	state->stack_size = room ? min_u64(room, cursor_u64(sample)) : 0;
	return abi == PERF_SAMPLE_REGS_ABI_64 && !sample->overrun;
}

static struct chain read_chain(struct cursor cursor, u64 *addresses)
{
	struct chain chain = { .kernel = addresses };
	size_t count = 0;
	bool user = false;

	while (cursor_left(&cursor) && count < MAX_FRAMES) {
		u64 address = cursor_u64(&cursor);

		if (address >= (u64)PERF_CONTEXT_MAX) {
			user |= address == (u64)PERF_CONTEXT_USER;
			continue;
		}
		addresses[count++] = address;
		chain.kernel_count += !user;
	}
	chain.user = addresses + chain.kernel_count;
	chain.user_count = count - chain.kernel_count;
	chain.cut = cursor_left(&cursor) != 0;
	return chain;
}

struct named_stack symbols_perf_stack(struct symbols *symbols, u32 pid, struct perf_stack stack)
{
	u64 addresses[MAX_FRAMES];
	struct chain chain = read_chain(stack.chain, addresses);
	struct user_state state;
	struct unwound user;

	chain.sampled = stack.sampled;
	if (read_user_state(&stack.user, stack.register_mask, &state) &&
	    state.registers[UNWIND_PC]) {
		state.frame_chain = chain.user;
		state.frame_chain_count = chain.user_count;
		symbols_unwind(symbols, pid, &state, &user);
		chain.user = user.addresses;
		chain.user_count = user.count;
		chain.cut = user.cut;
	}
	return symbols_stack(symbols, pid, &chain);
}
