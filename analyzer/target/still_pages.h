/* Copying the pages that a plan wants. Errors call the process "it". */
#ifndef HEAPPROF_TARGET_STILL_PAGES_H
#define HEAPPROF_TARGET_STILL_PAGES_H

#include "target/still_plan.h"

enum still_part { STILL_IN_CLONE = 1, STILL_NOT_IN_CLONE = 2, STILL_WHOLE = 3 };

/* Gives each wanted region its `bytes` and `copied`. They take no memory until they are filled. */
bool still_pages_reserve(struct still *still, const struct still_plan *plan);

/* `source` is a thread of the process, or its clone. This fails at `deadline` on the monotonic
 * clock.
 */
bool still_pages_copy(struct still *still, const struct still_plan *plan, pid_t source,
                      enum still_part part, uint64_t deadline);

#endif
