/* The kinds of cell that several tables have. */
#ifndef HEAPPROF_RENDER_CELLS_H
#define HEAPPROF_RENDER_CELLS_H

#include "analysis/estimate.h"
#include "analysis/grouping.h"
#include "render/table.h"

struct cell cells_value(double value, const char *unit);
struct cell cells_share(double part, double whole);
/* Holds text such as "1.2 MiB to 2 MiB", or none if the value is exact. */
struct cell cells_interval(const struct estimate *estimate, const char *unit);
struct cell cells_frame(const struct frame *where);

#endif
