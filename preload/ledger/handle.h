/* A ledger as one process holds it: the addresses at which its extents are mapped, and the writers'
 * private state. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_LEDGER_HANDLE_H
#define HEAPPROF_LEDGER_HANDLE_H

#include "base/assertion.h"
#include "ledger/format.h"
#include "ledger/space.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Threads that are sampled all the time count in separate lanes, so that they do not share cache
 * lines. */
#define LEDGER_LANES 16

#define LEDGER_THREAD_NAMES 130

struct ledger_lane {
    char margin[120];        /* processors fetch cache lines in pairs */
    _Atomic uint64_t credit; /* see peak.h */
};

/* Writers give the first entries of the directory to records, the next to levels of blocks, and the
 * next to leaves. The size of each follows from its number. */
#define LEDGER_RECORD_EXTENTS 48
#define LEDGER_BLOCK_LEVELS 16
#define LEDGER_FIRST_MAP_EXTENT (LEDGER_RECORD_EXTENTS + LEDGER_BLOCK_LEVELS)
#define LEDGER_EXTENTS_IN_USE (LEDGER_FIRST_MAP_EXTENT + 48)

static inline enum extent_kind ledger_extent_kind(unsigned extent) {
    return extent < LEDGER_RECORD_EXTENTS     ? EXTENT_RECORDS
           : extent < LEDGER_FIRST_MAP_EXTENT ? EXTENT_BLOCKS
                                              : EXTENT_LEAVES;
}

/* Levels quadruple up to a million slots, which keeps them few, and then double, which bounds
 * what is mapped ahead of need. */
static inline size_t ledger_level_buckets(unsigned level) {
    return (size_t)64 << (level <= 5 ? 2 * level : level + 5);
}

static inline size_t ledger_extent_size(unsigned extent) {
    unsigned doublings = extent % LEDGER_FIRST_MAP_EXTENT;
    return ledger_extent_kind(extent) == EXTENT_BLOCKS
               ? ledger_level_buckets(extent - LEDGER_RECORD_EXTENTS) * LEDGER_BYTES_PER_BUCKET
               : (size_t)64 << 10 << (doublings < 10 ? doublings : 10);
}

/* Where a ledger lies so that it outlives its process. With all zeros it is in private memory. */
struct ledger_home {
    const char *path; /* of a state file; it must outlive the ledger */
    /* Or else shared memory, of which the first extent is mapped. The ledger takes that over. */
    void *shared;
    uint64_t shared_size;
    bool commits; /* its pages are taken as they are mapped */
};

/* This holds everything that depends on an address. A missing extent is NULL. */
struct ledger {
    char *_Atomic extents[LEDGER_EXTENTS]; /* other processes find the header through the first */
    /* The rest is for writers only. */
    char *_Atomic chosen[LEDGER_EXTENTS]; /* the same, before the directory lists them */
    struct ledger_home home;
    _Atomic bool has_final_name; /* see ledger_name_file */
    uint64_t serial; /* not 0, and not that of any ledger that this process or a parent has had */
    _Atomic uint32_t last_level, last_lane; /* the highest in use */
    _Atomic bool has_logged_unfiled;
    _Atomic uint64_t *_Atomic leaves; /* the map's index, or NULL */
    _Atomic uint64_t leaf_count;
    _Atomic bool has_all_leaves; /* that it can get */
    _Atomic uint64_t quiet_time; /* see history.h */
    struct ledger_lane lanes[LEDGER_LANES];
    _Atomic ledger_ref thread_names[LEDGER_THREAD_NAMES]; /* strings, by the writers' numbers */
    _Atomic ledger_ref source_frames;                     /* the root of their trie */
    struct space space;
    char first_name[PATH_MAX]; /* of its state file */
};

/* A sampled block, as it is handed to the ledger and read from it. */
struct ledger_block {
    uint64_t key;   /* anything but 0; as a rule the address */
    uint64_t bytes; /* with `objects`, the weight: what this sample stands for */
    uint64_t born;  /* on the monotonic clock */
    ledger_ref site;
    uint32_t objects;
    uint64_t size; /* what the program asked for */
};

static inline char *ledger_extent(const struct ledger *ledger, unsigned extent) {
    /* Pairs with the release in extents_require. */
    return atomic_load_explicit(&ledger->extents[extent], memory_order_acquire);
}

static inline struct ledger_header *ledger_header(const struct ledger *ledger) {
    return (void *)ledger_extent(ledger, 0);
}

static inline bool ledger_is_private(const struct ledger *ledger) {
    return !ledger->home.path && !ledger->home.shared;
}

/* A signal handler may fork in the middle of a change. The child then finishes that change in a
 * ledger that has been wiped, which is harmless, but no invariant holds there. */
#define LEDGER_ASSERT(ledger, condition)                                                           \
    ASSERT((condition) || *(const volatile uint64_t *)&ledger_header(ledger)->magic == 0)

/* Only writers may use this, since it trusts the reference. Readers check theirs. */
static inline void *ledger_record(const struct ledger *ledger, ledger_ref ref) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    LEDGER_ASSERT(ledger, ref != 0 && extent < LEDGER_RECORD_EXTENTS &&
                              ledger_extent(ledger, extent) &&
                              ledger_ref_offset(ref) < ledger_extent_size(extent));
    return ledger_extent(ledger, extent) + ledger_ref_offset(ref);
}

static inline uint64_t ledger_peak_bytes(const struct ledger *ledger) {
    /* The load is relaxed, since the peak is only a statistic. */
    return atomic_load_explicit(&ledger_header(ledger)->peak_bytes, memory_order_relaxed);
}

static inline void ledger_count_loss(struct ledger *ledger, enum ledger_loss kind, uint64_t count) {
    /* Losses are statistics that order nothing. */
    atomic_fetch_add_explicit(&ledger_header(ledger)->losses[kind], count, memory_order_relaxed);
}

/* Raises `last_level` or `last_lane`. It is rare, so it can be sequentially consistent. */
static inline void ledger_raise(_Atomic uint32_t *highest, uint32_t value) {
    uint32_t present = atomic_load(highest);
    while (present < value && !atomic_compare_exchange_weak(highest, &present, value)) {
    }
}

#endif
