/* Keeps track of which traced processes may have code that has not been looked at yet. */
#pragma once

#include "base/error.h"

struct code_watch;

/* `epoll_fd` becomes readable when any process maps code. */
MUST_USE struct error *code_watch_open(int epoll_fd, struct code_watch **out);
void code_watch_close(struct code_watch *watch);

void code_watch_add(struct code_watch *watch, u32 pid);
/* A process that is new or has mapped code since it was last returned; 0 if there is none. */
u32 code_watch_next(struct code_watch *watch);
void code_watch_remove(struct code_watch *watch, u32 pid);
