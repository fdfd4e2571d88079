/* What `memory --json` prints. */
#ifndef HEAPPROF_RENDER_ACCOUNT_JSON_H
#define HEAPPROF_RENDER_ACCOUNT_JSON_H

#include "analysis/account_sites.h"

/* `limit` is the most sites of each kind. */
void account_json_print(const struct statement *statement, size_t limit);

#endif
