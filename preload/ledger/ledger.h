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

/* This cap holds the first record extent and the first level of blocks. */
#define LEDGER_SMALLEST_CAP (UINT64_C(128) << 10)
/* A block that is freed at a lower age is short-lived. */
#define LEDGER_SHORT_LIFE CLOCK_MILLISECOND
/* Whether sizes rise or fall is followed only above this, since enlarging less costs little. */
#define LEDGER_SMALLEST_FOLLOWED_SIZE 1024

/* Returns an empty ledger, or NULL if there is no memory. If a state file cannot be made, it lies
 * in private memory. */
struct ledger *ledger_create(const struct ledger_identity *identity, uint64_t memory_cap,
                             struct ledger_home home);
/* A state file is made under a name of its own, so that threads can race to make a process's
 * ledger. Each of them calls this on the winner's before using it, and discards its own if that
 * has lost. */
void ledger_name_file(struct ledger *ledger);
void ledger_discard(struct ledger *ledger);
/* Leaves any file. No other thread may be using the ledger. */
void ledger_destroy(struct ledger *ledger);
/* Cuts a forked child's copy of a ledger off from the parent's. Use it when interrupted code
 * may yet write to that copy. */
void ledger_detach(struct ledger *ledger);

/* Call it before the ledger is in use. Returns false if there is no room. */
bool ledger_note_attachment(struct ledger *ledger);
void ledger_set_period(struct ledger *ledger, uint32_t rate);
void ledger_note_exit(struct ledger *ledger, uint64_t now);
/* Call this with the program's name before an exec, and with "" after one that has failed. */
void ledger_note_successor(struct ledger *ledger, const char *name);
/* A parent calls the first before a fork. The child calls the second on the same ledger. */
void ledger_note_child_starting(struct ledger *ledger);
void ledger_note_child_started(struct ledger *ledger, bool has_handed_over);

/* Where a live block is kept. */
enum block_home { BLOCK_NOWHERE, BLOCK_IN_MAP, BLOCK_IN_TABLE };

/* From now on, small blocks that weigh as themselves go into the map. */
void ledger_use_map(struct ledger *ledger);
/* Starts to fetch the memory that adding this key will need. */
void ledger_expect_block(const struct ledger *ledger, uint64_t key);
/* If the key is still in the table, its block was freed behind our back, and now counts as
 * freed. */
bool ledger_drop_stale_block(struct ledger *ledger, uint64_t key, uint64_t now);
/* Counts an allocation and remembers its block, whose key must not be in the table. A stale block
 * in the map is dropped. If the ledger is full, the allocation counts under [overflow]. */
enum block_home ledger_add_block(struct ledger *ledger, const struct ledger_block *block);

/* Takes the key's block out, if it is there, and counts nothing yet. It has to be out before the
 * allocator can give the address to another thread. Either ledger_count_free or
 * ledger_restore_block must follow. */
enum block_home ledger_take_block(struct ledger *ledger, uint64_t key, struct ledger_block *block);
void ledger_count_free(struct ledger *ledger, const struct ledger_block *block, uint64_t now);
/* Puts the block back, into the table. Returns false if there is no room for it now, in which case
 * it counts as freed and lost. */
bool ledger_restore_block(struct ledger *ledger, const struct ledger_block *block);

/* A block that has been taken is neither among the live ones nor in the history. If it will stay so
 * for long, the first of these keeps its past in the history. Call the second with the same time,
 * once the block is counted as freed or restored. */
void ledger_begin_absence(struct ledger *ledger, const struct ledger_block *block, uint64_t now);
void ledger_end_absence(struct ledger *ledger, const struct ledger_block *block, uint64_t began);

#endif
