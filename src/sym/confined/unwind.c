/*
 * libdw decodes the call frame information, and its rules are applied here. libdwfl could do both,
 * but it reads every binary again for each process and does not tell where a return address lay.
 */
#include "sym/confined/unwind.h"

#include <dwarf.h>
#include <string.h>

#if defined(__aarch64__)
enum { FP = 29, SP = UNWIND_SP, PC = UNWIND_PC, CALLS_PUSH = false };
/* The bits above hold a pointer authentication code. */
#define CODE_MASK ((1ULL << 48) - 1)
#else
enum { FP = 6, SP = UNWIND_SP, PC = UNWIND_PC, CALLS_PUSH = true };
#define CODE_MASK (~0ULL)
#endif

enum step { STEPPED, OUTERMOST, STUCK };

struct frame_walk {
	const struct user_state *state;
	u64 registers[UNWIND_REGISTERS];
	u64 cfa;
	u64 return_at;	 /* the address from which the last step read the return address, or 0 */
	bool exact_pc;	 /* not a return address: the innermost frame, or one under a signal */
	size_t chain_at; /* once it has left the copy, the next entry of the frame chain; else 0 */
	const struct binary *callee; /* the file and address of the frame before, if it has them */
	u64 callee_address;
};

static bool peek(const struct frame_walk *walk, u64 address, u64 *value)
{
	const struct user_state *state = walk->state;
	u64 offset = address - state->registers[SP];

	if (offset >= state->stack_size || state->stack_size - offset < sizeof(*value))
		return false;
	memcpy(value, state->stack + offset, sizeof(*value));
	return true;
}

/* The value that an operation without operands pushes. */
static bool operand(const struct frame_walk *walk, const Dwarf_Op *op, u64 *value)
{
	u64 number = op->number, offset = 0;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
		return true;
	}
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
		return true;
	}
	if (op->atom == DW_OP_call_frame_cfa) {
		*value = walk->cfa;
		return true;
	}
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		number = op->atom - DW_OP_breg0;
		offset = op->number;
	} else if (op->atom == DW_OP_bregx) {
		offset = op->number2;
	} else if (op->atom != DW_OP_regx) {
		return false;
	}
	if (number > PC)
		return false;
	*value = walk->registers[number] + offset;
	return true;
}

/* The operations that compilers and linkers use, for PLT entries and realigned stacks. */
static bool combine(u8 atom, u64 *left, u64 right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	default:
		return false;
	}
}

static bool evaluate(const struct frame_walk *walk, const Dwarf_Op *ops, size_t count, u64 *result)
{
	u64 stack[16];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count && op->atom != DW_OP_stack_value; op++) {
		if (depth < ARRAY_SIZE(stack) && operand(walk, op, &stack[depth]))
			depth++;
		else if (depth && op->atom == DW_OP_plus_uconst)
			stack[depth - 1] += op->number;
		else if (depth > 1 && combine(op->atom, &stack[depth - 2], stack[depth - 1]))
			depth--;
		else if (!depth || op->atom != DW_OP_deref ||
			 !peek(walk, stack[depth - 1], &stack[depth - 1]))
			return false;
	}
	if (depth)
		*result = stack[depth - 1];
	return depth > 0;
}

/* Finds the caller's value of a register, and where in memory it lay. OUTERMOST: it has none. */
static enum step restore(const struct frame_walk *walk, Dwarf_Frame *frame, int number, u64 *value,
			 u64 *address)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	u64 result;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return STUCK;
	if (!count)
		return ops ? OUTERMOST : STEPPED;
	if (!evaluate(walk, ops, count, &result))
		return STUCK;
	if (ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx) {
		*value = result;
		return STEPPED;
	}
	*address = result;
	return peek(walk, result, value) ? STEPPED : STUCK;
}

static enum step step_by_rules(struct frame_walk *walk, Dwarf_Frame *frame)
{
	bool is_signal = false;
	int link = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	u64 caller[UNWIND_REGISTERS], unused;
	Dwarf_Op *ops;
	size_t count;

	if (link < 0 || link > PC || dwarf_frame_cfa(frame, &ops, &count) ||
	    !evaluate(walk, ops, count, &walk->cfa))
		return STUCK;
	memcpy(caller, walk->registers, sizeof(caller));

	enum step step = restore(walk, frame, link, &caller[link], &walk->return_at);

	if (step != STEPPED)
		return step;
	/* A register that cannot be restored keeps its value, which is right in an epilogue. */
	for (int number = 0; number < PC; number++)
		if (number != link && number != SP)
			restore(walk, frame, number, &caller[number], &unused);
	caller[PC] = caller[link];
	caller[SP] = walk->cfa;
	memcpy(walk->registers, caller, sizeof(caller));
	walk->exact_pc = is_signal;
	return STEPPED;
}

/* The entry of the kernel's frame chain that was read from the frame at `frame`, or 0. */
static size_t place_in_chain(const struct frame_walk *walk, u64 frame)
{
	u64 at = walk->state->registers[FP];

	for (size_t i = 1; i < walk->state->frame_chain_count; i++) {
		if (at == frame)
			return i;
		if (!peek(walk, at, &at))
			break;
	}
	return 0;
}

static enum step step_by_chain(struct frame_walk *walk)
{
	if (!walk->chain_at || walk->chain_at == walk->state->frame_chain_count)
		return STUCK;
	walk->registers[PC] = walk->state->frame_chain[walk->chain_at++];
	walk->registers[SP]++; /* only to show progress */
	walk->exact_pc = false;
	return STEPPED;
}

/* A frame outside the copy, as on a goroutine's stack, may be in the kernel's frame chain. */
static enum step step_by_frame_pointer(struct frame_walk *walk)
{
	u64 *registers = walk->registers, frame = registers[FP], caller;

	if (!frame)
		return OUTERMOST;
	if (frame % 8)
		return STUCK;
	if (!peek(walk, frame, &caller) || !peek(walk, frame + 8, &registers[PC])) {
		walk->chain_at = place_in_chain(walk, frame);
		return step_by_chain(walk);
	}
	if (frame < registers[SP])
		return STUCK;
	registers[FP] = caller;
	registers[SP] = frame + 16;
	walk->return_at = frame + 8;
	walk->exact_pc = false;
	return STEPPED;
}

/* On x86-64, over a frame of `size` bytes under its return address. False if that cannot be. */
static bool step_over(struct frame_walk *walk, u64 size, bool saves_frame_pointer)
{
	u64 *registers = walk->registers, return_at = registers[SP] + size;

	if (!CALLS_PUSH || !peek(walk, return_at, &registers[PC]))
		return false;
	if (saves_frame_pointer)
		peek(walk, return_at - 8, &registers[FP]);
	registers[SP] = return_at + 8;
	walk->return_at = return_at;
	walk->exact_pc = false;
	return true;
}

/* With -X perf, Python calls its interpreter through generated code that has one word of frame. */
static bool is_python_trampoline(const struct frame_walk *walk)
{
	const char *callee =
		walk->callee ? symtab_find(&walk->callee->functions, walk->callee_address) : NULL;

	return callee && starts_with(callee, PYTHON_INTERPRETER);
}

static enum step step_in(struct frame_walk *walk, struct binary *binary, u64 address)
{
	struct go_frame go = binary ? go_frame_at(&binary->go, address) : (struct go_frame){ 0 };
	Dwarf_Frame *frame = binary && !go.kind ? binary_frame(binary, address) : NULL;

	if (go.kind == GO_OUTERMOST_FRAME)
		return OUTERMOST;
	if (walk->chain_at)
		return step_by_chain(walk);
	if (frame)
		return step_by_rules(walk, frame);
	if (go.kind == GO_PLAIN_FRAME && step_over(walk, go.size, go.size > 0))
		return STEPPED;
	if (!binary && is_python_trampoline(walk) &&
	    step_over(walk, 8, walk->registers[FP] == walk->registers[SP]))
		return STEPPED;
	return step_by_frame_pointer(walk);
}

static const struct unwind_region *region_at(const struct unwind_question *question, u64 address)
{
	for (size_t i = 0; i < question->region_count; i++)
		if (address >= question->regions[i].start && address < question->regions[i].end)
			return &question->regions[i];
	return NULL;
}

static enum step step_out(struct frame_walk *walk, struct binary *binary, u64 offset)
{
	u64 pc = walk->registers[PC], sp = walk->registers[SP];
	u64 address = binary ? binary_address(binary, offset) : NEVER;

	walk->return_at = 0;
	if (address == NEVER)
		binary = NULL;

	enum step step = step_in(walk, binary, address);

	walk->callee = binary;
	walk->callee_address = address;
	return step == STEPPED && walk->registers[SP] <= sp && walk->registers[PC] == pc ? STUCK
											 : step;
}

u64 unwind(const struct map *binaries, const struct unwind_question *question, struct unwound *out)
{
	struct user_state state = { .stack = (const u8 *)&question->regions[question->region_count],
				    .stack_size = question->stack_size,
				    .frame_chain = question->frame_chain,
				    .frame_chain_count = question->frame_chain_count };
	struct frame_walk walk = { .state = &state, .exact_pc = true };
	enum step step = STEPPED;

	memcpy(state.registers, question->registers, sizeof(state.registers));
	memcpy(walk.registers, question->registers, sizeof(walk.registers));
	out->cut = true;
	for (out->count = 0; step == STEPPED && out->count < MAX_FRAMES;) {
		u64 pc = walk.registers[PC] &= CODE_MASK, address = pc - !walk.exact_pc;
		const struct unwind_region *region = region_at(question, address);

		if (out->count && !pc) {
			step = OUTERMOST;
			break;
		}
		if (!region)
			return address;
		/* A guess that leads outside all code was wrong. */
		if (out->count && region->file == FILE_UNMAPPED)
			return NEVER;

		struct binary **binary = map_find(binaries, region->file);

		out->slots[out->count] =
			walk.return_at ? (u32)(walk.return_at - state.registers[SP]) : SLOT_NONE;
		out->addresses[out->count] = pc + (out->count && walk.exact_pc);
		out->count++;
		step = step_out(&walk, binary ? *binary : NULL,
				address - region->start + region->offset);
	}
	out->cut = step != OUTERMOST;
	return NEVER;
}
