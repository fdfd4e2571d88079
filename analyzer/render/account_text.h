/* What `memory` prints. */
#ifndef HEAPPROF_RENDER_ACCOUNT_TEXT_H
#define HEAPPROF_RENDER_ACCOUNT_TEXT_H

#include "analysis/account_sites.h"
#include "render/prose.h"

/* `title` names the process. `limit` is the most sites under one part. With `shows_all`, small
 * parts and sites are shown too. */
void account_text_print(const struct statement *statement, const char *title, size_t limit,
                        bool shows_all);

/* These give what that prints, piece by piece. The last is all that follows the table. */
const char *account_text_part_name(const struct account *account, enum figure part);
struct table account_text_table_of_parts(const struct account *account);
void account_text_explain(const struct prose *prose, const struct statement *statement,
                          size_t limit, bool shows_all);

#endif
