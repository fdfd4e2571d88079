/* The verdict on a curve that is not growing: bounded if it shows that it is level, and otherwise
 * unclear, with what would settle it. */
#ifndef HEAPPROF_ANALYSIS_LEVEL_H
#define HEAPPROF_ANALYSIS_LEVEL_H

#include "analysis/curve.h"
#include "analysis/judgement.h"

struct judgement level_judge(const struct curve *curve);

#endif
