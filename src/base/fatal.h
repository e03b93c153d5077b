/* Ends the program at once, where an error cannot be returned. */
#pragma once

/* The exit status of fatal_out_of_memory, which is 1 unless this is called. */
void fatal_set_status(int status);
/* Call it before taking over the terminal on standard input, which a fatal exit then restores. */
void fatal_guard_terminal(void);

/* May be called from a signal handler. */
_Noreturn void fatal_exit(int status);
_Noreturn void fatal_out_of_memory(void);
