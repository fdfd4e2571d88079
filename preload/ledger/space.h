/* Changes to the program's address space: its mappings, and its threads, which stand for their
 * stacks. This has a change as it is handed to the ledger, and what writers keep between changes.
 */
#ifndef HEAPPROF_LEDGER_SPACE_H
#define HEAPPROF_LEDGER_SPACE_H

#include "base/range_tree.h"
#include "base/slot_pool.h"
#include "ledger/format.h"

enum change_kind {
    CHANGE_MAP,
    CHANGE_UNMAP,
    CHANGE_REMAP,
    CHANGE_PROTECT,
    /* The rest are of threads. Either of the next two follows each of the first. */
    CHANGE_CREATE,
    CHANGE_FAIL_TO_CREATE,
    CHANGE_BEGIN,
    CHANGE_END,
    CHANGE_DETACH,
    CHANGE_JOIN,
};

enum space_trait {
    TRAIT_NO_ACCESS = 1,  /* PROT_NONE */
    TRAIT_NO_RESERVE = 2, /* MAP_NORESERVE */
    TRAIT_DETACHED = 4,
    TRAIT_ENDED = 8,
    TRAIT_ARENA = 16,
};

/* munmap, mremap and pthread_join are recorded once they have succeeded, and by then another thread
 * may have been given the same address and recorded that. So each new mapping or thread draws a
 * ticket, and those calls remove only what had its ticket before they began. */
struct space_change {
    enum change_kind kind;
    uint32_t traits;
    ledger_ref stack;             /* 0 if what is new is not to be recorded */
    uint64_t start, size;         /* whole pages; or a pthread_t and the size of its stack */
    uint64_t old_start, old_size; /* what an unmapping or a remapping gives up */
    uint64_t ticket;              /* of what is new */
    uint64_t last_ticket;         /* that had been drawn when the call began */
    uint64_t time;
};

/* An unbroken piece of a mapping, or a thread. The range of a thread is its pthread_t alone. */
struct space_holding {
    struct range_node range; /* first, so that a node's address is its holding's */
    uint64_t ticket;
    ledger_ref stack;
    uint8_t traits;
    uint8_t kind; /* of its site */
};

struct space_posting {
    struct space_change change;
    struct space_posting *next;
};

static const struct slot_shape SPACE_HOLDINGS = {sizeof(struct space_holding), SLOT_POOL_CHUNKS};
/* That is a quarter of a million changes, which threads that do nothing else take some tenths of a
 * second to make. So the thread that applies them may lose its processor for that long. */
static const struct slot_shape SPACE_POSTINGS = {sizeof(struct space_posting), 10};

/* Zeros are a valid empty state. changes.c explains who may touch what. */
struct space {
    _Atomic uint64_t posted;
    _Atomic uint64_t applying_since;
    struct slot_pool postings;
    /* The rest belongs to the thread that is applying changes. */
    struct slot_pool holdings;
    struct range_tree pieces, threads;
    struct range_tree early_detachments; /* of threads that may be yet to begin */
    uint64_t starting_threads;
};

#endif
