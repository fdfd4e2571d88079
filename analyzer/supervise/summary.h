/* What `run` prints at its end: a few lines on what was found, and what to try next. */
#ifndef HEAPPROF_SUPERVISE_SUMMARY_H
#define HEAPPROF_SUPERVISE_SUMMARY_H

#include "supervise/collector.h"

void summary_print(const struct archive *archive, const struct omissions *omissions);

#endif
