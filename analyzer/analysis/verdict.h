/* The verdict on a curve: growing or bounded if it shows that, and otherwise unclear. */
#ifndef HEAPPROF_ANALYSIS_VERDICT_H
#define HEAPPROF_ANALYSIS_VERDICT_H

#include "analysis/curve.h"
#include "analysis/judgement.h"

/* The curve must have a history. `sureness` is as for growth_find. */
struct judgement verdict_of_curve(const struct curve *curve, double sureness);

#endif
