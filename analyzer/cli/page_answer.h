/* The pages that `report` and `diff` write. */
#ifndef HEAPPROF_CLI_PAGE_ANSWER_H
#define HEAPPROF_CLI_PAGE_ANSWER_H

#include "analysis/dataset.h"
#include "cli/options.h"

/* Files whose values are changes get a page of changes. */
enum status page_answer_write_report(const struct request *request, const struct dataset *dataset);
/* The dataset is a pair, and `old` is 0 or 1. */
enum status page_answer_write_pair(const struct request *request, const struct dataset *dataset,
                                   size_t old);

#endif
