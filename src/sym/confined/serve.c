#include "sym/confined/serve.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/confine.h"
#include "sym/confined/demangle.h"
#include "sym/confined/perf_map.h"
#include "sym/confined/probes.h"
#include "sym/confined/sandbox.h"
#include "sym/confined/unwind.h"

static void put_data(struct server *server, const void *data, size_t size)
{
	vec_reserve(&server->data, size);
	memcpy(server->data.at, data, size);
	server->data.len = size;
}

static void forget(struct server *server, u32 file)
{
	struct binary **binary = map_find(&server->binaries, file);
	struct perf_map *map = map_find(&server->perf_maps, file);

	if (binary) {
		binary_free(*binary);
		map_remove(&server->binaries, binary);
	}
	if (map) {
		symtab_free(&map->symtab);
		map_remove(&server->perf_maps, map);
	}
}

static void read_elf(struct server *server, const struct question *question, int fd)
{
	struct binary *binary = question->number & READ_VDSO
					? binary_of_vdso()
					: binary_read(fd, question->number & READ_LINES);

	if (!binary)
		return;
	forget(server, question->file);
	*(struct binary **)map_slot(&server->binaries, question->file, sizeof(void *)) = binary;
	put_data(server, &binary->facts, sizeof(binary->facts));
}

static void give_probes(struct server *server, const struct question *question, int fd)
{
	if (question->kind == ASK_READ_PROBES) {
		vec_free(&server->probes);
		probes_read(fd, question->number, &server->probes);
	}
	if (question->address < server->probes.len)
		put_data(server, server->probes.at + question->address,
			 min_u64(server->probes.len - question->address, MAX_MESSAGE_BYTES / 2));
}

static u64 name_code(struct server *server, struct binary *binary, u64 offset)
{
	u64 address = binary_address(binary, offset);
	const char *symbol = address == NEVER ? NULL : symtab_find(&binary->functions, address);
	AUTO_FREE char *name = symbol ? demangle_symbol(symbol) : NULL;

	if (binary->facts.has_lines && address != NEVER)
		lines_describe(&binary->lines, binary->dwarf, address, name, &server->data);
	if (name && !server->data.len)
		strbuf_append(&server->data, name);
	return address;
}

static void name_data(struct server *server, const struct binary *binary, u64 address)
{
	const struct symbol *symbol = symtab_symbol_at(&binary->variables, address);

	if (!symbol)
		return;

	AUTO_FREE char *name = demangle_symbol(symtab_name(&binary->variables, symbol));

	strbuf_append(&server->data, name);
	if (address != symbol->start)
		strbuf_printf(&server->data, "+0x%llx", address - symbol->start);
}

static u64 answer_on_binary(struct server *server, const struct question *question,
			    struct binary *binary, int fd)
{
	switch (question->kind) {
	case ASK_READ_DEBUG:
		binary_add_debug_file(binary, fd);
		put_data(server, &binary->facts, sizeof(binary->facts));
		return NEVER;
	case ASK_READ_SHARED:
		binary_add_shared_dwarf(binary, fd);
		put_data(server, &binary->facts, sizeof(binary->facts));
		return NEVER;
	case ASK_CODE_NAME:
		return name_code(server, binary, question->address);
	case ASK_DATA_NAME:
		name_data(server, binary,
			  binary_mapped_address(binary, question->address) + question->number);
		return NEVER;
	default:
		return NEVER;
	}
}

u64 server_answer(struct server *server, const struct question *question, int fd, const void *data,
		  size_t size)
{
	struct binary **binary = map_find(&server->binaries, question->file);
	struct perf_map *map = map_find(&server->perf_maps, question->file);
	struct unwound unwound = { 0 };
	u64 value = NEVER;

	server->data.len = 0;
	if (question->kind == ASK_READ_ELF) {
		read_elf(server, question, fd);
	} else if (question->kind == ASK_READ_PERF_MAP) {
		perf_map_read(map_slot(&server->perf_maps, question->file, sizeof(*map)), fd);
	} else if (question->kind == ASK_READ_PROBES || question->kind == ASK_MORE_PROBES) {
		give_probes(server, question, fd);
	} else if (question->kind == ASK_FORGET) {
		forget(server, question->file);
	} else if (question->kind == ASK_UNWIND) {
		value = unwind(&server->binaries, data, &unwound);
		put_data(server, &unwound, sizeof(unwound));
	} else if (binary) {
		value = answer_on_binary(server, question, *binary, fd);
	} else if (map) {
		strbuf_append(&server->data, symtab_find(&map->symtab, question->address) ?: "");
	}
	return value;
}

void server_free(struct server *server)
{
	map_each(struct binary *, binary, &server->binaries)
		binary_free(*binary);
	map_each(struct perf_map, map, &server->perf_maps)
		symtab_free(&map->symtab);
	map_free(&server->binaries);
	map_free(&server->perf_maps);
	vec_free(&server->probes);
	vec_free(&server->data);
}

static u64 held_bytes(const struct server *server)
{
	u64 bytes = 0;

	map_each(struct binary *, binary, &server->binaries)
		bytes += binary_bytes(*binary);
	map_each(struct perf_map, map, &server->perf_maps)
		bytes += symtab_bytes(&map->symtab);
	return bytes;
}

static bool send_answer(int socket, struct answer_header header, const char *data, size_t size)
{
	struct iovec parts[] = {
		{ &header, sizeof(header) },
		{ (void *)data, min_u64(size, MAX_MESSAGE_BYTES - sizeof(header)) },
	};

	return sendmsg(socket, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0) > 0;
}

static bool serve_one(struct server *server, int socket, u8 *buffer)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct question question;
	struct iovec parts[] = { { &question, sizeof(question) }, { buffer, MAX_MESSAGE_BYTES } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t size = recvmsg(socket, &message, 0) - (ssize_t)sizeof(question);
	AUTO_CLOSE int fd = -1;

	if (size < 0)
		return false;
	if (CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fd));
	buffer[size] = '\0';
	confine_progress();

	u64 value = server_answer(server, &question, fd, buffer, (size_t)size);

	return send_answer(socket, (struct answer_header){ held_bytes(server), value },
			   server->data.at, server->data.len);
}

int serve_confined(int socket)
{
	struct error *error = sandbox_enter();
	const char *greeting = error ? error->message : "";
	AUTO_FREE u8 *buffer = xcalloc(MAX_MESSAGE_BYTES + 1, 1);
	struct server server = { 0 };
	bool ready = send_answer(socket, (struct answer_header){ 0 }, greeting, strlen(greeting));

	ready &= !error;
	error_free(error);
	while (ready && serve_one(&server, socket, buffer))
		;
	server_free(&server);
	return !ready;
}
