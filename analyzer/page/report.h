/* Every analysis in one HTML file that needs nothing else. */
#ifndef HEAPPROF_PAGE_REPORT_H
#define HEAPPROF_PAGE_REPORT_H

#include "analysis/dataset.h"
#include "page/page.h"

/* The dumps must be of sizes, and not of changes. */
void report_write(FILE *out, const struct dataset *dataset, const struct page_options *options);

#endif
