/* The verdict on rows that have no history, as in Go's profiles and those of format 1. It infers
 * growth from when the live blocks were born, and from a trend through three dumps. That cannot
 * tell a backlog from a queue, or a cache's turnover from a leak. docs/leaks.md explains the rules.
 */
#ifndef HEAPPROF_ANALYSIS_BIRTHS_H
#define HEAPPROF_ANALYSIS_BIRTHS_H

#include "analysis/holdings.h"
#include "analysis/judgement.h"

struct judgement births_judge(const holding_set *set);

#endif
