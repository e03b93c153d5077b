/* The parts of the screen. Those that return a line number give the first line after them. */
#pragma once

#include "views/top/top.h"

/* "312 threads, 1.9 running, 3.2 waiting for a CPU", as averages over the interval. */
struct label heading_load(const struct summary *threads);
int heading_draw(const struct top *top);
int meters_draw(const struct screen *screen, const struct summary *threads, int y);
/* Fills the lines from `y` to just before `end`. */
void grid_draw(struct top *top, int y, int end);
void help_draw(struct top *top, int y, int end);
void detail_draw(const struct top *top, int y, int end);
void legend_draw(struct pen *pen, u32 known);

void detail_open(struct top *top, const struct top_row *row);
/* Takes the open thread's figures from the list's interval. */
void detail_update(struct top *top);
void detail_close(struct detail *detail);
