/* Which site a sample belongs to. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_ATTRIBUTION_H
#define HEAPPROF_SAMPLE_ATTRIBUTION_H

#include "ledger/ledger.h"
#include "unwind/unwind.h"

/* `is_exact` is whether the process starts at rate 1. */
void attribution_start(uint32_t depth, bool is_exact);
/* Has samples take less of the stack, and longer over a return address that is new. */
void attribution_spare_stacks(void);

/* If there is no room for the site, counts the loss and gives LEDGER_OVERFLOW_SITE. */
ledger_ref attribution_find_site(struct ledger *ledger, enum site_kind kind, uint64_t size,
                                 uint32_t rate, const struct unwind_registers *caller);

/* Returns 0 if there is no room for the stack, and counts no loss. */
ledger_ref attribution_find_stack(struct ledger *ledger, const struct unwind_registers *caller);

#endif
