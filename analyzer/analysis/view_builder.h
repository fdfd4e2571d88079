/* Makes the view of a profile: names its frames, and applies the filters. */
#ifndef HEAPPROF_ANALYSIS_VIEW_BUILDER_H
#define HEAPPROF_ANALYSIS_VIEW_BUILDER_H

#include "analysis/view.h"

/* The profile must outlive the view. */
void view_builder_build(struct view *view, const struct profile *profile,
                        const struct view_options *options);

#endif
