/* Turns signals into bytes on a pipe, so that the main loop sees them between two steps. */
#pragma once

#include "base/error.h"

struct caught_signal {
	int number;
	bool from_terminal; /* so the command, in our process group, got it too */
};

/*
 * Catches the signals that stop a run, and those in `others` (BIT(n)). Call it after forking. A
 * second signal to stop ends the program at once.
 */
MUST_USE struct error *signals_catch(u32 others, int *fd);
bool signals_next(int fd, struct caught_signal *signal);
bool signal_stops(int number);
bool signals_asked_to_stop(void);
/* For when the output is stalled: ends the program even if the second signal came with the first.
 */
void signals_exit_if_repeated(void);

/* Once fed, it calls `overdue` from a signal handler after each 250 ms in which it is not fed
 * again. */
MUST_USE struct error *signals_open_watchdog(void (*overdue)(void *context), void *context);
void signals_feed_watchdog(void);
void signals_close_watchdog(void);

/*
 * For a file on a pipe, whose writer gets the same Ctrl-C: read on to its end and report. A second
 * Ctrl-C ends us.
 */
void signals_outlast_writer(void);
