/* What is said of a resident set that is far from the live heap. */
#ifndef HEAPPROF_RENDER_RESIDENT_TEXT_H
#define HEAPPROF_RENDER_RESIDENT_TEXT_H

#include "analysis/resident_gap.h"

/* Returns a few sentences that end with the next step, or NULL if there is no gap. */
const char *resident_text_describe(const struct resident_gap *gap);

#endif
