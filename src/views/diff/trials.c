#include "views/diff/trials.h"

#include <math.h>

/* A comparison has many rows, so the usual level would flag one of them too often. */
#define STRICT_LEVEL 0.01
#define USUAL_LEVEL 0.05

enum { MAX_EXACT_PAIRS = 400 };

static int rising(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double quantile(trial_vec *trials, double share)
{
	double place = share * (double)(trials->len - 1);
	size_t below = (size_t)place, above = (size_t)ceil(place);

	vec_sort(trials, rising);
	return trials->at[below] +
	       (place - (double)below) * (trials->at[above] - trials->at[below]);
}

double trials_median(trial_vec *trials)
{
	return quantile(trials, 0.5);
}

double trials_spread(trial_vec *trials)
{
	return (quantile(trials, 0.75) - quantile(trials, 0.25)) / 2;
}

/*
 * The chance that at most `u` of the n * m pairs are out of order. The numbers of orderings are the
 * coefficients of a Gaussian binomial: the product of (1 - q^(m + i)) / (1 - q^i) for i up to n.
 */
static double exact_tail(size_t u, size_t n, size_t m)
{
	double orderings[MAX_EXACT_PAIRS + 1] = { 1 }, all = 1, tail = 0;

	for (size_t i = 1; i <= n; i++) {
		for (size_t k = u; k >= m + i; k--)
			orderings[k] -= orderings[k - m - i];
		for (size_t k = i; k <= u; k++)
			orderings[k] += orderings[k - i];
		all *= (double)(m + i) / (double)i;
	}
	for (size_t k = 0; k <= u; k++)
		tail += orderings[k];
	return tail / all;
}

static double p_value(size_t u, size_t n, size_t m)
{
	double pairs = (double)(n * m), deviation = sqrt(pairs * (double)(n + m + 1) / 12);

	if (n * m <= MAX_EXACT_PAIRS)
		return fmin(1, 2 * exact_tail(u, n, m));
	return fmin(1, erfc((pairs / 2 - (double)u - 0.5) / deviation / M_SQRT2));
}

struct rank_test trials_test(const trial_vec *a, const trial_vec *b)
{
	size_t at_most = 0, at_least = 0;

	if (a->len < 2 || b->len < 2 || p_value(0, a->len, b->len) >= USUAL_LEVEL)
		return (struct rank_test){ SIGNIFICANCE_UNKNOWN };
	/* A tie counts against a difference in either direction. */
	vec_each(x, a) {
		vec_each(y, b) {
			at_most += *x <= *y;
			at_least += *x >= *y;
		}
	}

	size_t u = min_u64(at_most, at_least);
	double p = p_value(u, a->len, b->len);

	return (struct rank_test){ !u || p < STRICT_LEVEL ? SIGNIFICANCE_YES : SIGNIFICANCE_NO, p };
}
