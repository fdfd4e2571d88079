/* Dividing a heap that could not be walked, by the allocator's gauges and the ledger's samples. */
#ifndef HEAPPROF_SCAN_SAMPLED_ACCOUNT_H
#define HEAPPROF_SCAN_SAMPLED_ACCOUNT_H

#include "scan/books.h"

/* Enters `bytes` that are known to be the allocator's, and that the caller has claimed. Returns
 * false, having entered nothing, if nothing tells how much of them is live. */
bool sampled_account_divide(struct books *books, double bytes);

/* Enters the live blocks among `bytes` of which nothing else is known, and returns how much that
 * is.
 */
double sampled_account_take_live(struct books *books, double bytes);

/* Returns whether the copy has this gauge, and it is of the same moment. */
bool sampled_account_has_gauge(const struct still *still, enum gauge gauge);

#endif
