#include "sym/walk.h"

/* A walk can start outside all code, and it ends where it next leaves the code. */
enum { MAX_UNMAPPED = 2 };

struct inquiry {
	struct processes *all;
	struct process *process;
	const struct user_state *state;
	u64 unmapped[MAX_UNMAPPED];
	size_t unmapped_count;
};

/* Regions that earlier walks needed are sent too, as far as there is room. */
static void add_regions(const struct inquiry *inquiry, struct unwind_question *question)
{
	const struct parser *parser = &inquiry->all->library.parser;

	for (size_t i = 0; i < inquiry->unmapped_count; i++)
		question->regions[question->region_count++] =
			(struct unwind_region){ inquiry->unmapped[i], inquiry->unmapped[i] + 1,
						.file = FILE_UNMAPPED };
	vec_each(region, &inquiry->process->regions) {
		const struct elf_file *file = region->file;
		u32 number = file && !file->unusable ? file->number : FILE_NONE;
		u32 room = region->turn == parser->turn ? MAX_UNWIND_REGIONS
							: MAX_UNWIND_REGIONS - MAX_FRAMES;

		if (region->searched && question->region_count < room &&
		    (number == FILE_NONE || map_find(&parser->files, number)))
			question->regions[question->region_count++] =
				(struct unwind_region){ region->start, region->end,
							region_offset(region, region->start),
							number };
	}
}

static struct answer ask(const struct inquiry *inquiry)
{
	_Alignas(u64) u8 buffer[MAX_MESSAGE_BYTES];
	struct unwind_question *question = (void *)buffer;
	const struct user_state *state = inquiry->state;

	memcpy(question->registers, state->registers, sizeof(question->registers));
	question->region_count = 0;
	question->stack_size = (u32)min_u64(state->stack_size, MAX_UNWIND_STACK);
	question->frame_chain_count = min_u64(state->frame_chain_count, MAX_FRAME_CHAIN);
	for (size_t i = 0; i < question->frame_chain_count; i++)
		question->frame_chain[i] = state->frame_chain[i];
	add_regions(inquiry, question);

	u8 *stack = (u8 *)&question->regions[question->region_count];

	if (question->stack_size)
		memcpy(stack, state->stack, question->stack_size);
	return parser_ask(&inquiry->all->library.parser, (struct question){ ASK_UNWIND }, -1,
			  buffer, (size_t)(stack - buffer) + question->stack_size);
}

static void take_answer(const struct answer *answer, size_t stack_size, struct unwound *out)
{
	const struct unwound *given = answer->data;

	out->count = min_u64(given->count, MAX_FRAMES);
	out->cut = given->cut != 0;
	for (size_t i = 0; i < out->count; i++) {
		out->addresses[i] = given->addresses[i];
		out->slots[i] =
			given->slots[i] + sizeof(u64) <= stack_size ? given->slots[i] : SLOT_NONE;
	}
}

/*
 * A parser that fails loses all its files, so the next attempt gives them to it one by one. The one
 * after which it fails again is at fault, and is not used any more.
 */
void walk_stack(struct processes *all, struct process *process, const struct user_state *state,
		struct unwound *out)
{
	struct inquiry inquiry = { all, process, state };
	struct elf_file *newest = NULL;
	int failures = 0;

	*out = (struct unwound){ { state->registers[UNWIND_PC] }, { SLOT_NONE }, 1, true };
	for (int attempt = 0; attempt < MAX_FRAMES && failures < 3; attempt++) {
		struct answer answer = ask(&inquiry);

		if (answer.size != sizeof(*out)) {
			if (failures++ && newest)
				newest->unusable = true;
			newest = NULL;
			continue;
		}
		take_answer(&answer, state->stack_size, out);
		if (answer.value == NEVER)
			return;

		struct region *region = process_region(all, process, answer.value);

		if (region)
			newest = process_file(all, process, region, true) ?: newest;
		else if (inquiry.unmapped_count < MAX_UNMAPPED)
			inquiry.unmapped[inquiry.unmapped_count++] = answer.value;
		else
			return;
	}
}
