/* Keeping a piece of a mapping, or a thread, in step with its entry in the table of blocks and with
 * its site. None of this touches the heap's figures, and what finds no room counts as a lost
 * mapping. Private to the ledger, and only for the thread that is applying changes. */
#ifndef HEAPPROF_LEDGER_HOLDINGS_H
#define HEAPPROF_LEDGER_HOLDINGS_H

#include "ledger/handle.h"

static inline struct space_holding *holdings_first(const struct range_tree *tree, uint64_t start,
                                                   uint64_t end) {
    return (struct space_holding *)range_tree_first(tree, start, end);
}

/* Records a copy of `wanted`, which must overlap nothing, as `bytes` that its stack holds. */
void holdings_add(struct ledger *ledger, const struct space_holding *wanted, uint64_t bytes,
                  uint64_t now);
void holdings_remove(struct ledger *ledger, struct space_holding *holding, uint64_t now);
/* Frees the part of a piece that lies in the range. What is left on either side keeps its site and
 * its time of birth. The pointer is not valid afterwards. */
void holdings_cut(struct ledger *ledger, struct space_holding *piece, uint64_t start, uint64_t end,
                  uint64_t now);

#endif
