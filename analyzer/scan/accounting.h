/* From a still copy to an account of its resident set.
 *
 * Each step claims the pages that it can explain, the surest first, and a page is claimed only
 * once. Calls of mmap say only who made a range. How much of it is resident is the kernel's word.
 */
#ifndef HEAPPROF_SCAN_ACCOUNTING_H
#define HEAPPROF_SCAN_ACCOUNTING_H

#include "model/account.h"
#include "scan/modules.h"

struct accounting_terms {
    bool counts_shares; /* as for claims_open */
    /* If the copy has only regions, pages and perhaps a ledger, this is a clause on why. */
    const char *obstacle;
};

/* Adds the charges and the gaps to a profile that was made from the copy's ledger, or is empty.
 * Returns the figures. */
struct account accounting_make(struct profile *profile, const struct still *still,
                               const module_vector *modules, struct accounting_terms terms,
                               bool *is_worth_retrying);

/* The same for a process of which only the status can be read. Returns false if it has ended. */
bool accounting_from_status(struct account *account, struct profile *profile, pid_t pid,
                            const char *obstacle);

#endif
