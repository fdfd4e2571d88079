/* The heap over calendar time: all of it, and the sites that tell the most about it. */
#ifndef HEAPPROF_ANALYSIS_SITE_CURVES_H
#define HEAPPROF_ANALYSIS_SITE_CURVES_H

#include "analysis/calendar.h"
#include "analysis/heap_sites.h"

/* Each array has an item for each of the calendar's columns. */
struct site_curve {
    struct heap_site site; /* its holdings are not kept */
    double peak, range;    /* of its live bytes */
    struct calendar_point *points;
};

struct site_curves {
    VECTOR(struct site_curve) sites; /* growing ones first, and then by their peaks */
    double *total;                   /* the live bytes of all sites */
    double range_left_out;           /* no other site has ever changed by more */
};

/* The findings must have been made with this calendar. The result points into them. */
struct site_curves site_curves_find(const struct leaks *leaks, const struct calendar *calendar);
void site_curves_free(struct site_curves *curves);

#endif
