/* One figure over repeated runs, and whether two sets of runs differ by more than chance. */
#pragma once

#include "base/vec.h"

typedef VEC(double) trial_vec;

/* With fewer runs on each side, not even a complete separation is rarer than one time in twenty. */
enum { LEAST_RUNS = 4 };

enum significance { SIGNIFICANCE_UNKNOWN, SIGNIFICANCE_NO, SIGNIFICANCE_YES };

struct rank_test {
	enum significance significance;
	double p; /* two-sided; not set if the significance is unknown */
};

/* These sort their arguments, which must not be empty. */
double trials_median(trial_vec *trials);
/* Half the distance between the quartiles. */
double trials_spread(trial_vec *trials);
/* The Mann-Whitney U test, which assumes no distribution and is not swayed by one outlier. */
struct rank_test trials_test(const trial_vec *a, const trial_vec *b);
