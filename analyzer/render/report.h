/* Every analysis in one HTML file that needs nothing else. */
#ifndef HEAPPROF_RENDER_REPORT_H
#define HEAPPROF_RENDER_REPORT_H

#include "analysis/leaks.h"
#include "formats/suppressions.h"

#define REPORT_USUAL_LIMIT 30

struct report_options {
    struct value_type first_type; /* the one that is shown at first */
    const struct pattern *wrappers;
    const struct suppressions *suppressions;
    size_t limit; /* of rows in a table */
};

void report_write(FILE *out, const series_vector *processes, const struct report_options *options);

#endif
