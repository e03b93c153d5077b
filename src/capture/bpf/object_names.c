#include "capture/bpf/object_names.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "base/vec.h"

static void add_path(strbuf *text, const struct object_name *name)
{
	const char *end = name->text + min_u64(name->length, sizeof(name->text));

	if (name->cut)
		strbuf_printf(text, "...");
	while (end > name->text) {
		const char *previous = memrchr(name->text, 0, (size_t)(end - 1 - name->text));

		end = previous ? previous + 1 : name->text;
		strbuf_printf(text, "/%s", end);
	}
	if (name->form == NAME_DIRECTORY || !text->len)
		strbuf_printf(text, name->form == NAME_DIRECTORY ? "/*" : "/");
}

static void add_inet_end(strbuf *text, int family, const struct inet_end *end)
{
	static const u8 mapped[12] = { [10] = 0xff, 0xff };
	bool is_mapped = family == AF_INET6 && !memcmp(end->address, mapped, sizeof(mapped));
	char address[INET6_ADDRSTRLEN];

	inet_ntop(is_mapped ? AF_INET : family, end->address + (is_mapped ? sizeof(mapped) : 0),
		  address, sizeof(address));
	if (!end->port)
		strbuf_printf(text, "*");
	else if (family == AF_INET6 && !is_mapped)
		strbuf_printf(text, "[%s]:%u", address, end->port);
	else
		strbuf_printf(text, "%s:%u", address, end->port);
}

static const char *protocol_name(u16 protocol)
{
	switch (protocol) {
	case IPPROTO_TCP:
		return "tcp";
	case IPPROTO_MPTCP:
		return "mptcp";
	case IPPROTO_UDP:
		return "udp";
	case IPPROTO_SCTP:
		return "sctp";
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return "icmp";
	default:
		return "ip";
	}
}

static void add_inet(strbuf *text, const struct object_name *name)
{
	strbuf_printf(text, "%s ", protocol_name(name->inet.protocol));
	add_inet_end(text, name->inet.family, &name->inet.local);
	if (!name->inet.connected)
		return;
	strbuf_printf(text, " -> ");
	add_inet_end(text, name->inet.family, &name->inet.remote);
}

/* As /proc/PID/fd shows it. */
static void add_inode(strbuf *text, const char *type, u64 inode)
{
	if (inode)
		strbuf_printf(text, "%s:[%llu]", type, inode);
	else
		strbuf_printf(text, "%s:[*]", type);
}

static void add_unix(strbuf *text, const struct object_name *name)
{
	int length = (int)name->length;

	if (!length)
		add_inode(text, "unix socket", name->number);
	else if (name->text[0])
		strbuf_printf(text, "unix %.*s", length, name->text);
	else
		strbuf_printf(text, "unix @%.*s", length - 1, name->text + 1);
}

static const char *lock_type(u64 flags)
{
	if (flags & CONTENDED_PERCPU)
		return "percpu rwsem";
	if (flags & (CONTENDED_READ | CONTENDED_WRITE))
		return "rwsem";
	if (flags & CONTENDED_RT)
		return "rt_mutex";
	return flags & CONTENDED_MUTEX ? "mutex" : "semaphore";
}

static void add_kernel_lock(strbuf *text, const struct object_name *name)
{
	if (!strncmp(name->text, "0x", 2))
		strbuf_printf(text, "%s ", lock_type(name->number));
	strbuf_printf(text, "%s", name->text);
}

/* The kernel calls an eventfd "[eventfd]". */
static void add_text(strbuf *text, const char *given)
{
	size_t length = strlen(given);

	if (length > 2 && given[0] == '[' && given[length - 1] == ']')
		strbuf_printf(text, "%.*s", (int)length - 2, given + 1);
	else
		strbuf_printf(text, "%s", given);
}

static void add_name(strbuf *text, const struct object_name *name)
{
	switch ((enum name_form)name->form) {
	case NAME_PATH:
	case NAME_DIRECTORY:
		return add_path(text, name);
	case NAME_TEXT:
		return add_text(text, name->text);
	case NAME_FUTEX:
		return strbuf_printf(text, "0x%llx", name->number);
	case NAME_PIPE:
		return add_inode(text, "pipe", name->number);
	case NAME_SOCKET:
		return add_inode(text, "socket", name->number);
	case NAME_INET:
		return add_inet(text, name);
	case NAME_UNIX:
		return add_unix(text, name);
	case NAME_EPOLL:
		return strbuf_printf(text, "epoll fd %llu", name->number);
	case NAME_POLL:
		return strbuf_printf(text, "poll set");
	case NAME_SEMAPHORE:
		return strbuf_printf(text, "semaphore set %llu", name->number);
	case NAME_MESSAGE_QUEUE:
		return strbuf_printf(text, "message queue %llu", name->number);
	case NAME_MMAP_LOCK:
		return strbuf_printf(text, "mmap_lock");
	case NAME_INODE_LOCK:
		return strbuf_printf(text, "i_rwsem%s%s", name->text[0] ? " of " : "", name->text);
	case NAME_KERNEL_LOCK:
		return add_kernel_lock(text, name);
	}
}

char *object_name_text(const struct object_name *name)
{
	AUTO_VEC strbuf text = { 0 };

	add_name(&text, name);
	return xstrdup(strbuf_string(&text));
}
