/* Collects holdings from one process after another. With many processes, the later rows of a stack
 * that keeps coming back are added to a pool, so that memory follows the number of stacks. */
#ifndef HEAPPROF_ANALYSIS_GATHERING_H
#define HEAPPROF_ANALYSIS_GATHERING_H

#include "analysis/calendar.h"
#include "formats/suppressions.h"

struct gathering *gathering_begin(const struct pattern *wrappers,
                                  const struct suppressions *suppressions);
/* Call this first, to collect only mappings and threads. */
void gathering_leave_out_heap(struct gathering *gathering);
/* Call this first, to have each pool added up on the calendar too. */
void gathering_keep_calendar(struct gathering *gathering, const struct calendar *calendar);
/* The process that lived longest must come first, since it gives a pool's curve its times. */
void gathering_add(struct gathering *gathering, const struct series *process);
/* Frees the gathering. The result points into the dataset. */
void gathering_finish(struct gathering *gathering, struct holdings *result);
void gathering_free_holdings(struct holdings *holdings);

#endif
