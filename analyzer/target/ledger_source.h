/* Where a ledger is copied from: a state file, memory that is laid out like one, or another
 * process's memory. */
#ifndef HEAPPROF_TARGET_LEDGER_SOURCE_H
#define HEAPPROF_TARGET_LEDGER_SOURCE_H

#include "ledger/handle.h"

struct ledger_source {
    int descriptor;
    uint64_t handle; /* the address of the process's struct ledger, or 0 for a state file */
    bool with_blocks;
    /* Shared memory can be read with no descriptor, if its first page is mapped here. */
    void *first_page;
    uint64_t shared_size;
};

#define LEDGER_SOURCE_DAMAGED                                                                      \
    "is damaged or truncated: its records do not fit together. If it is a copy, make that again."

/* Returns whether all the bytes could be read. */
bool ledger_source_fill(const struct ledger_source *source, void *bytes, size_t size,
                        uint64_t position);

/* Returns 0 if the word cannot be read. */
uint64_t ledger_source_word(const struct ledger_source *source, uint64_t position);

/* Returns whether the byte before this position can be read. */
bool ledger_source_reaches(const struct ledger_source *source, uint64_t end);

/* Returns a copy of these bytes, which the caller frees. If the source does not hold them all, it
 * records an error and returns NULL. */
void *ledger_source_read(const struct ledger_source *source, uint64_t position, uint64_t size);

/* Returns zeroed memory that is aligned for an extent, which the caller frees. */
void *ledger_source_allocate(size_t size);

#endif
