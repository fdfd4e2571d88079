/* Writing to a ledger: the sampled blocks that are live, and what each site has allocated.
 *
 * Everything here is safe inside malloc and signal handlers, and lock-free: a thread that stops at
 * any instruction holds up no other. The caller sees to one thing, which an allocator does by its
 * nature: no two threads work on the same key at once. */
#ifndef HEAPPROF_LEDGER_LEDGER_H
#define HEAPPROF_LEDGER_LEDGER_H

#include "base/clock.h"
#include "ledger/handle.h"

#include <stdbool.h>

/* Holds the first record extent and the first level of blocks. */
#define LEDGER_SMALLEST_CAP (UINT64_C(128) << 10)
/* A block that is freed at a lower age is short-lived. */
#define LEDGER_SHORT_LIFE CLOCK_MILLISECOND

/* An empty ledger, or NULL if there is no memory. It lies in a new file at `path` unless that is
 * NULL or cannot be made. `path` must outlive it. */
struct ledger *ledger_create(const struct ledger_identity *identity, uint64_t memory_cap,
                             const char *path);
/* No other thread may be using it. */
void ledger_destroy(struct ledger *ledger);
/* For a child's copy that interrupted code may yet write to: cuts it off from the parent's file. */
void ledger_detach(struct ledger *ledger);

void ledger_set_period(struct ledger *ledger, uint32_t rate);
void ledger_note_exit(struct ledger *ledger, uint64_t now);
void ledger_count_loss(struct ledger *ledger, enum ledger_loss kind, uint64_t count);

/* A hint that the key is about to be added, so that its memory can be on its way. */
void ledger_expect_block(const struct ledger *ledger, uint64_t key);
/* Grows the table ahead of need. In a small one, busy threads keep meeting in its cache lines. */
void ledger_expect_many_blocks(struct ledger *ledger);
/* If the key is still there, its block was freed behind our back, and now counts as freed. */
bool ledger_drop_stale_block(struct ledger *ledger, uint64_t key);
/* Counts an allocation and remembers its block, whose key must not be there. False if the ledger
 * is full, in which case it counts under [overflow]. */
bool ledger_add_block(struct ledger *ledger, const struct ledger_block *block);

/* Takes the key's block out of the table, if it is there, and counts nothing yet. It has to be out
 * before the allocator can give the address to another thread. One of the next two must follow. */
bool ledger_take_block(struct ledger *ledger, uint64_t key, struct ledger_block *block);
void ledger_count_free(struct ledger *ledger, const struct ledger_block *block, uint64_t now);
/* False if its room has gone, in which case the block counts as freed and lost. */
bool ledger_restore_block(struct ledger *ledger, const struct ledger_block *block);

#endif
