/* The table of live blocks. Private to the ledger, whose rules on keys apply.
 *
 * A key has one bucket in each level and sits in any slot of them. Nothing probes past a bucket,
 * so a removal leaves no tombstone and the table does not slow with age. A level is added when a
 * key finds all its buckets full, and nothing ever moves. */
#ifndef HEAPPROF_LEDGER_BLOCKS_H
#define HEAPPROF_LEDGER_BLOCKS_H

#include "ledger/handle.h"

#include <stdbool.h>

/* Returns an empty entry that now belongs to `key`, or NULL if the ledger cannot grow. */
struct ledger_entry *blocks_claim(struct ledger *ledger, uint64_t key);
void blocks_publish(struct ledger_entry *entry, const struct ledger_block *block);
bool blocks_remove(const struct ledger *ledger, uint64_t key, struct ledger_block *block);

/* Any thread may call this. A block that is added or removed during the visit may be missed. */
void blocks_visit_level(void *extent, size_t size,
                        void (*visit)(void *context, const struct ledger_block *block),
                        void *context);

#endif
