/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A socket as an object: its two ends, and whether it is the server's end or the client's. */
#pragma once

#include "bpf/names.bpf.h"

#define SOCKET_READ(sk, field) BPF_CORE_READ(sk, __sk_common.field)

/*
 * An accepted socket inherits its listener's backlog. That can be 0, so a client's socket is told
 * by its port, which connect() chose or the client itself bound.
 */
CORE_INLINE u8 inet_side(struct sock *sk)
{
	u32 locks = BPF_CORE_READ_BITFIELD_PROBED(sk, sk_userlocks);

	if (BPF_CORE_READ(sk, sk_type) != SOCK_STREAM) {
		if (SOCKET_READ(sk, skc_dport))
			return OBJECT_OPENED;
		return locks & (SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK) ? OBJECT_ACCEPTED : 0;
	}
	if (BPF_CORE_READ(sk, sk_max_ack_backlog) || SOCKET_READ(sk, skc_state) == TCP_LISTEN)
		return OBJECT_ACCEPTED;
	if ((locks & SOCK_BINDPORT_LOCK) ||
	    BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_bind_hash, fastreuse) < 0)
		return OBJECT_OPENED;
	return 0;
}

CORE_INLINE void inet_read_end(struct inet_end *end, struct sock *sk, u16 family, bool local)
{
	struct sock_common *common = &sk->__sk_common;

	__builtin_memset(end, 0, sizeof(*end));
	end->port =
		local ? SOCKET_READ(sk, skc_num) : __builtin_bswap16(SOCKET_READ(sk, skc_dport));
	if (family == AF_INET && local)
		bpf_core_read(end->address, sizeof(u32), &common->skc_rcv_saddr);
	else if (family == AF_INET)
		bpf_core_read(end->address, sizeof(u32), &common->skc_daddr);
	else if (HAS_FIELD(sock_common, skc_v6_daddr) && local)
		bpf_core_read(end->address, sizeof(end->address), &common->skc_v6_rcv_saddr);
	else if (HAS_FIELD(sock_common, skc_v6_daddr))
		bpf_core_read(end->address, sizeof(end->address), &common->skc_v6_daddr);
}

/* What all connections to the same server have in common. */
CORE_INLINE u64 inet_service(struct sock *sk, u16 family, u8 flags)
{
	union {
		struct inet_end end;
		u64 words[3];
	} server = { .words = { 0 } };

	if (flags & (OBJECT_ACCEPTED | OBJECT_OPENED))
		inet_read_end(&server.end, sk, family, flags & OBJECT_ACCEPTED);
	return hash_mix(hash_mix(hash_mix(BPF_CORE_READ(sk, sk_protocol), server.words[0]),
				 server.words[1]),
			server.words[2] << 1 | !SOCKET_READ(sk, skc_dport));
}

CORE_INLINE u64 inet_object(struct sock *sk, u16 family, u8 flags, u64 identity)
{
	bool crowded = is_crowded(OBJECT_SOCKET);

	flags |= inet_side(sk);

	u64 object = object_of(OBJECT_SOCKET, flags,
			       crowded ? inet_service(sk, family, flags) : identity);
	struct object_name *name = name_begin(object, NAME_INET, 0);

	if (!name)
		return object;
	name->inet.family = family;
	name->inet.protocol = BPF_CORE_READ(sk, sk_protocol);
	inet_read_end(&name->inet.local, sk, family, true);
	inet_read_end(&name->inet.remote, sk, family, false);
	name->inet.connected = name->inet.remote.port;
	if (crowded && !(flags & OBJECT_ACCEPTED))
		name->inet.local.port = 0;
	if (crowded && !(flags & OBJECT_OPENED))
		name->inet.remote.port = 0;
	notice_commit(name, false);
	return object;
}

CORE_INLINE bool unix_address_is_inherited(struct unix_address *address)
{
	u32 references = 0;

	bpf_core_read(&references, sizeof(references), &address->refcnt);
	return references > 1;
}

/* An accepted socket shares its listener's address. Where both ends have one, that decides. */
CORE_INLINE u8 unix_side(struct unix_address *own, struct unix_address *peers)
{
	if (!own || !peers)
		return own ? OBJECT_ACCEPTED : peers ? OBJECT_OPENED : 0;
	return unix_address_is_inherited(own) ? OBJECT_ACCEPTED : OBJECT_OPENED;
}

CORE_INLINE u64 unix_object(struct unix_sock *sk, u8 flags, u64 identity, u64 inode)
{
	struct unix_sock *peer = BPF_CORE_READ(sk, peer);
	struct unix_address *own = BPF_CORE_READ(sk, addr), *peers = BPF_CORE_READ(peer, addr);
	u8 side = unix_side(own, peers);
	struct unix_address *address = side == OBJECT_OPENED ? peers : own;
	bool crowded = is_crowded(OBJECT_SOCKET);
	u64 object = object_of(OBJECT_SOCKET, flags | side,
			       crowded ? hash_mix(AF_UNIX, (u64)address) : identity);
	struct object_name *name = name_begin(object, NAME_UNIX, crowded ? 0 : inode);

	if (!name)
		return object;

	/* The address starts with its family. */
	u64 length = BPF_CORE_READ(address, len) - sizeof(u16);

	__asm__ volatile("" : "+r"(length));
	if (length < NAME_BYTES) {
		name->length = length;
		bpf_probe_read_kernel(name->text, length,
				      (void *)address + OFFSET_OF(unix_address, name) +
					      sizeof(u16));
	}
	notice_commit(name, false);
	return object;
}

CORE_INLINE struct sock *socket_of_file(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

CORE_INLINE bool socket_is_established(struct file *file)
{
	struct sock *sk = socket_of_file(file);

	return SOCKET_READ(sk, skc_state) == TCP_ESTABLISHED;
}

CORE_INLINE u64 socket_object(struct file *file, u8 flags, u64 identity, u64 inode)
{
	struct sock *sk = socket_of_file(file);
	u16 family = SOCKET_READ(sk, skc_family);

	if (family == AF_INET || family == AF_INET6)
		return inet_object(sk, family, flags, identity);
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		return unix_object((struct unix_sock *)sk, flags, identity, inode);
	if (is_crowded(OBJECT_SOCKET))
		identity = inode = 0;
	return name_by_number(object_of(OBJECT_SOCKET, flags, identity), NAME_SOCKET, inode);
}
