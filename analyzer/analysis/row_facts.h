/* What a row's labels and values say of its blocks and its thread. */
#ifndef HEAPPROF_ANALYSIS_ROW_FACTS_H
#define HEAPPROF_ANALYSIS_ROW_FACTS_H

#include "analysis/view.h"

/* The rows must have their frames and values. */
void row_facts_add(struct view *view);

#endif
