/* What `leaks` and `scan` print. */
#ifndef HEAPPROF_CLI_LEAK_ANSWER_H
#define HEAPPROF_CLI_LEAK_ANSWER_H

#include "analysis/dataset.h"
#include "cli/options.h"

enum status leak_answer_print(const struct request *request, const struct dataset *dataset);

#endif
