/* A second live source, with every switch of one thread, for as long as `top` shows that thread. */
#pragma once

#include "capture/live.h"
#include "views/top/thread_detail.h"

struct thread_probe;

MUST_USE struct error *thread_probe_open(u32 tid, enum backend_choice backend,
					 struct thread_probe **out);
/* Call it at least every 100 ms. */
MUST_USE struct error *thread_probe_pump(struct thread_probe *probe);
/* What it has seen up to now. The result refers to the probe's model. */
MUST_USE struct error *thread_probe_read(struct thread_probe *probe,
					 struct thread_detail *thread_detail);
/* It has met so many other threads that it is time to start afresh. */
bool thread_probe_is_full(const struct thread_probe *probe);
void thread_probe_close(struct thread_probe *probe);
