/* The timers that run the sampling program on each CPU. */
#pragma once

#include "capture/bpf/loader.h"

typedef VEC(int) timer_vec;

MUST_USE struct error *sample_timers_start(timer_vec *timers, const struct sched_bpf *object,
					   u32 hz);
void sample_timers_stop(timer_vec *timers);
