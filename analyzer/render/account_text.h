/* What `memory` prints. */
#ifndef HEAPPROF_RENDER_ACCOUNT_TEXT_H
#define HEAPPROF_RENDER_ACCOUNT_TEXT_H

#include "analysis/account_sites.h"

/* `title` names the process. `limit` is the most sites under one part. With `shows_all`, small
 * parts and sites are shown too. */
void account_text_print(const struct statement *statement, const char *title, size_t limit,
                        bool shows_all);

#endif
