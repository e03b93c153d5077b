#include "sym/confined/lines.h"

#include <dwarf.h>

#include "sym/confined/demangle.h"

enum { MAX_INLINED = 32, MAX_NESTING = 128, MAX_RANGES = 1 << 22 };

static int by_start(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* Clang and Go write no .debug_aranges, which libdw's own search needs. */
static void fill_index(struct line_index *index, Dwarf *dwarf)
{
	Dwarf_Addr base, start, end;
	Dwarf_Die unit;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
		for (ptrdiff_t at = 0; unit.addr && index->ranges.len < MAX_RANGES &&
				       (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
			if (start && start < end) /* code that the linker dropped is at 0 */
				vec_push(&index->ranges, (struct unit_range){ start, end, unit });
	vec_sort(&index->ranges, by_start);
	index->filled = true;
}

static Dwarf_Die *unit_at(const struct line_index *index, u64 address)
{
	size_t low = 0, high = index->ranges.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->ranges.at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < index->ranges.at[low - 1].end ? &index->ranges.at[low - 1].unit
							      : NULL;
}

/* The function at an address, and then each call that was inlined there. */
struct call_nest {
	u64 address;
	Dwarf_Die calls[MAX_INLINED];
	size_t count;
};

static bool descend(struct call_nest *nest, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);
		bool is_call = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if ((is_call || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&die, nest->address) > 0) {
			if (is_call && nest->count < MAX_INLINED)
				nest->calls[nest->count++] = die;
			descend(nest, &die, depth + 1);
			return true;
		}
		if ((tag == DW_TAG_namespace || tag == DW_TAG_module ||
		     tag == DW_TAG_structure_type) &&
		    descend(nest, &die, depth + 1))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

static char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
			?: dwarf_diename(die);

	return demangle_symbol(name ?: "[unnamed]");
}

struct source_line {
	const char *file; /* or NULL */
	Dwarf_Word number;
};

static struct source_line caller_of(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct source_line line = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line.number) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		line.file = dwarf_filesrc(files, file, NULL, NULL);
	return line;
}

static void add_frame(strbuf *frames, const char *name, struct source_line line, bool inlined)
{
	strbuf_append(frames, name);
	if (line.file && line.number)
		strbuf_printf(frames, " (%s:%llu%s)", basename(line.file), (u64)line.number,
			      inlined ? ", inlined" : "");
	frames->len++;
}

void lines_describe(struct line_index *index, Dwarf *dwarf, u64 address, const char *function,
		    strbuf *frames)
{
	if (!index->filled)
		fill_index(index, dwarf);

	Dwarf_Die *unit = unit_at(index, address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct call_nest nest = { .address = address };
	int number;

	if (!row || dwarf_lineno(row, &number))
		return;

	struct source_line line = { dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)number };

	descend(&nest, unit, 0);
	for (size_t i = nest.count; i-- > 1;) {
		AUTO_FREE char *name = name_of(&nest.calls[i]);

		add_frame(frames, name, line, true);
		line = caller_of(unit, &nest.calls[i]);
	}

	AUTO_FREE char *outer = !function && nest.count ? name_of(nest.calls) : NULL;

	if (function || outer)
		add_frame(frames, function ?: outer, line, false);
}
