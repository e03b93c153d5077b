/* The socket behind --listen. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Listens on "PORT" (loopback), "ADDR:PORT" or "[IPV6]:PORT". Port 0 takes any free one. */
MUST_USE struct error *listener_open(const char *address, int *fd);
/* "127.0.0.1:9100" or "[::1]:9100" */
struct label listener_name(int fd);
