/* Which heap dumps in text are of one process, and in what order. They do not say so themselves,
 * but jemalloc and gperftools number their files. */
#ifndef HEAPPROF_ANALYSIS_TEXT_SERIES_H
#define HEAPPROF_ANALYSIS_TEXT_SERIES_H

#include "analysis/dump.h"

/* Frees each numbered dump that a later one of its process outdates, and closes the gaps. Returns
 * how many dumps are left. */
size_t text_series_keep_latest(struct dump *given, size_t count);

/* Fails unless the numbered dumps are of one process and their dates are in order. Makes the dates
 * of all dumps in text differ, so that none is taken for a copy of another. */
bool text_series_check(struct dump *given, size_t count);

#endif
