/* A flame graph as one SVG file. It is complete as a picture; its script adds zoom and search. */
#pragma once

#include "analysis/stacks.h"

void flame_print(FILE *file, const struct summary *threads, const struct stack_profile *profile);
