/* Copying the pages that a plan wants. Errors call the process "it". */
#ifndef HEAPPROF_TARGET_STILL_PAGES_H
#define HEAPPROF_TARGET_STILL_PAGES_H

#include "target/still_plan.h"

enum still_part { STILL_IN_CLONE = 1, STILL_NOT_IN_CLONE = 2, STILL_WHOLE = 3 };

/* Memory that was faulted in before the pause. Faults are half the time of a copy, and far more in
 * a virtual machine that has given its free pages back to its host. A zeroed struct is an empty
 * stock. */
struct page_stock {
    uint8_t *bytes;
    size_t size;
};

/* Gets what a plan like this one will use. If that fails, the stock is empty. */
struct page_stock still_pages_stock(const struct still *still, const struct still_plan *plan);
void still_pages_free_stock(struct page_stock *stock);

/* Gives each wanted region its `bytes` and `copied`. Apart from what they take out of the stock,
 * they use no memory until they are filled. */
bool still_pages_reserve(struct still *still, const struct still_plan *plan,
                         struct page_stock *stock);

/* `source` is a thread of the process, or its clone. This fails at `deadline` on the monotonic
 * clock.
 */
bool still_pages_copy(struct still *still, const struct still_plan *plan, pid_t source,
                      enum still_part part, uint64_t deadline);

#endif
