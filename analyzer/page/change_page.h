/* What has changed, as one HTML file that needs nothing else. */
#ifndef HEAPPROF_PAGE_CHANGE_PAGE_H
#define HEAPPROF_PAGE_CHANGE_PAGE_H

#include "analysis/dataset.h"
#include "page/page.h"

/* `old` and `new` are the dataset's two processes. `normalize` is as for diff_compute. */
void change_page_write_pair(FILE *out, const struct dataset *dataset, const struct series *old,
                            const struct series *new, bool normalize,
                            const struct page_options *options);
/* Adds up dumps whose values are changes already. */
void change_page_write_changes(FILE *out, const struct dataset *dataset,
                               const struct page_options *options);

#endif
