#include "sym/names.h"

#include "sym/symtab.h"

#define MAX_CACHE_BYTES (32U << 20)
/* A file's variables are no further than this from its code. */
#define MAX_DATA_DISTANCE (4ULL << 30)

enum { MAX_FRAME_COLUMNS = 500, BYTES_PER_ENTRY = 128 };

struct name_key {
	const void *owner;
	u64 version;
	u64 address;
	u64 distance;
};

void names_free(struct name_cache *cache)
{
	map_each(struct code_name, name, &cache->names)
		free(name->frames);
	map_free(&cache->names);
	cache->bytes = 0;
}

/* NULL for an empty text. The frames of an answer are separated by NULs. */
static char *clean_frames(const char *text, size_t size)
{
	strbuf frames = { 0 };

	for (size_t at = 0, count = 0; at < size && count < MAX_FRAMES; count++) {
		AUTO_FREE char *frame = text_clean(text + at);

		frame[text_fit(frame, MAX_FRAME_COLUMNS)] = '\0';
		if (*frame)
			strbuf_printf(&frames, "%s%s", frames.len ? "\n" : "", frame);
		at += strlen(text + at) + 1;
	}
	return frames.at;
}

static struct code_name *remember(struct name_cache *cache, const struct name_key *key,
				  struct answer answer)
{
	if (cache->bytes > MAX_CACHE_BYTES)
		names_free(cache);

	struct code_name *name = map_slot_key(&cache->names, key, sizeof(*key), sizeof(*name));

	name->frames = clean_frames(answer.data, answer.size);
	name->address = answer.given ? answer.value : NEVER;
	cache->bytes += BYTES_PER_ENTRY + (name->frames ? strlen(name->frames) : 0);
	return name;
}

static struct code_name ask_file(struct name_cache *cache, struct processes *all,
				 struct process *process, struct region *region,
				 struct question question)
{
	struct elf_file *file = process_file(all, process, region, false);
	struct name_key key = { file, question.kind, question.address, question.number };
	const struct code_name *known =
		file ? map_find_key(&cache->names, &key, sizeof(key)) : NULL;

	/* The parser may have failed for another reason, so a file gets a second chance. */
	for (int attempt = 0; !known && (file = process_file(all, process, region, true));
	     attempt++) {
		question.file = file->number;

		struct answer answer = parser_ask(&all->library.parser, question, -1, NULL, 0);

		if (answer.given)
			known = remember(cache, &key, answer);
		else
			file->unusable = attempt > 0;
	}
	return known ? *known : (struct code_name){ .address = NEVER };
}

struct code_name names_in_file(struct name_cache *cache, struct processes *all,
			       struct process *process, struct region *region, u64 address)
{
	return ask_file(
		cache, all, process, region,
		(struct question){ ASK_CODE_NAME, .address = region_offset(region, address) });
}

const char *names_of_variable(struct name_cache *cache, struct processes *all,
			      struct process *process, u64 address)
{
	struct region *region = process_region_below(all, process, address);

	if (!region || address - region->mapping.start > MAX_DATA_DISTANCE)
		return NULL;
	return ask_file(cache, all, process, region,
			(struct question){ ASK_DATA_NAME, .address = region->mapping.offset,
					   .number = address - region->mapping.start })
		.frames;
}

const char *names_in_jit(struct name_cache *cache, struct parser *parser, const struct jit_map *map,
			 u64 address)
{
	struct name_key key = { NULL, map->number, address, map->size };
	struct question question = { ASK_CODE_NAME, map->number, address };
	const struct code_name *name = map_find_key(&cache->names, &key, sizeof(key));

	return (name ?: remember(cache, &key, parser_ask(parser, question, -1, NULL, 0)))->frames;
}

const char *names_in_kernel(struct name_cache *cache, const char *symbol)
{
	struct name_key key = { symbol };
	const struct code_name *name = map_find_key(&cache->names, &key, sizeof(key));

	if (name)
		return name->frames;

	AUTO_FREE char *trimmed = xstrdup(symbol);

	symtab_trim_name(trimmed);
	return remember(cache, &key, (struct answer){ .data = trimmed, .size = strlen(trimmed) })
		->frames;
}
