/* Mappings and threads are judged by the rules for the heap, and then by these. */
#ifndef HEAPPROF_ANALYSIS_MAPPED_VERDICT_H
#define HEAPPROF_ANALYSIS_MAPPED_VERDICT_H

#include "analysis/holdings.h"
#include "analysis/judgement.h"

/* Takes the judgement of the set's curve, and returns it or, unless the set is of the heap, a more
 * careful one. */
struct judgement mapped_verdict_temper(struct judgement judgement, const holding_set *set);

/* They have no times of birth to go by instead. */
struct judgement mapped_verdict_without_history(void);

#endif
