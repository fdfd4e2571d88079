/* Recording the changes of space.h. Safe inside malloc and signal handlers, and nobody waits: a
 * thread that stops at any instruction delays the record of later changes, but no other thread. */
#ifndef HEAPPROF_LEDGER_CHANGES_H
#define HEAPPROF_LEDGER_CHANGES_H

#include "ledger/handle.h"

/* A mapping draws its ticket after the call that makes it, and a thread before. */
uint64_t changes_draw_ticket(void);
uint64_t changes_last_ticket(void);

/* Changes take effect in the order of these calls. One that cannot counts as a lost mapping. */
void changes_submit(struct ledger *ledger, const struct space_change *change);

#endif
