/* Code that allocates only on behalf of its caller, and so is never to blame. */
#ifndef HEAPPROF_ANALYSIS_WRAPPERS_H
#define HEAPPROF_ANALYSIS_WRAPPERS_H

#include "analysis/view.h"

/* `wrappers` are the user's additions. */
bool wrappers_include(const struct frame *frame, const struct pattern *wrappers);

/* Whether the row's blocks are ones that a language's runtime keeps until the process ends. */
bool wrappers_runtime_keeps(const struct view *view, const struct row *row);

#endif
