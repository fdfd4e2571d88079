/* The ledger's layout. It holds no pointers and no locks, so it can be read at any instant, from
 * any address, and after its writers have died.
 *
 * A ledger is a set of extents whose sizes follow from their numbers. They are mapped one by one
 * as they are needed, because reserving the cap up front would count against the host's
 * RLIMIT_AS and RLIMIT_MEMLOCK. An extent starts as zeros, and zeros are a valid empty state.
 *
 *   record extents  the header, then stacks, sites and modules, which are only ever added
 *   block extents   one level each of the table of live blocks */
#ifndef HEAPPROF_LEDGER_FORMAT_H
#define HEAPPROF_LEDGER_FORMAT_H

#include "base/compiler.h"
#include "base/module.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define LEDGER_MAGIC UINT64_C(0x666f727070616568) /* "heapprof" */
#define LEDGER_VERSION 1

#define LEDGER_RECORD_EXTENTS 48
#define LEDGER_BLOCK_LEVELS 16
#define LEDGER_EXTENTS (LEDGER_RECORD_EXTENTS + LEDGER_BLOCK_LEVELS)

/* A state file is the first extent, and then the others where `file_offsets` says. */
#define LEDGER_FILE_PREFIX "heapprof."
#define LEDGER_FILE_SUFFIX ".state"
#define LEDGER_FILE_ALIGNMENT (UINT64_C(64) << 10)

/* A reference locates a record: extent << 24 | offset / 8. Zero, the header's, means none. */
typedef uint32_t ledger_ref;
#define LEDGER_REF_EXTENT_SHIFT 24
#define LEDGER_REF_UNIT 8

enum ledger_loss {
    LEDGER_LOST_SAMPLES, /* not recorded at all */
    LEDGER_LOST_STACKS,  /* recorded under [overflow] for want of room for their stack */
    LEDGER_LOST_BLOCKS,  /* counted under [overflow] as allocated, but not followed while live */
    LEDGER_LOST_FREES,   /* freed behind our back, and noticed when the address came again */
    LEDGER_LOST_DUMPS,
    LEDGER_LOSS_KINDS,
};

struct ledger_tally {
    _Atomic uint64_t objects, bytes;
};

/* A stack, a size class and a rate. The tallies only rise:
 *
 *   live    = allocated - freed_soon - freed_late
 *   at peak = peak_stamp == header.peak_bytes ? live_at_peak : live */
struct ledger_site {
    ledger_ref next; /* of the same stack */
    uint32_t rate;
    uint32_t size_class; /* log2 */
    uint32_t lane;       /* sites that differ only in this are one site to a reader */
    struct ledger_tally allocated, freed_soon, freed_late;
    _Atomic uint64_t peak_stamp, live_at_peak;
};

/* Stacks form a hash trie, which grows without ever moving anything: the top bits of the hash
 * pick a root, and each further two pick a child. */
#define LEDGER_ROOT_BITS 12
#define LEDGER_CHILD_BITS 2

struct ledger_stack {
    _Atomic ledger_ref children[1 << LEDGER_CHILD_BITS];
    uint64_t hash;
    _Atomic ledger_ref sites;
    uint32_t depth;
    uint64_t frames[]; /* innermost first */
};

struct ledger_module {
    ledger_ref next;
    uint32_t path_size; /* with the terminator */
    struct module module;
    char path[];
};

/* A level of the block table is an array of buckets followed by LEDGER_BUCKET_SLOTS arrays of
 * entries, one entry a bucket in each. Low slots fill first, so a level that is lightly loaded
 * leaves most of its pages untouched. */
#define LEDGER_BUCKET_SLOTS 16

/* One byte a slot: 0 if it is free, else a hash of the key that has claimed it. */
struct ledger_bucket {
    _Atomic uint64_t tags[LEDGER_BUCKET_SLOTS / 8];
};

struct ledger_entry {
    _Atomic uint64_t key; /* 0 unless the other fields are valid */
    _Atomic uint64_t bytes, born;
    _Atomic uint32_t site, objects;
};

struct ledger_identity {
    uint64_t started;      /* calendar nanoseconds */
    uint64_t clock_origin; /* the same instant on the monotonic clock */
    uint32_t pid;
    char command[60];
};

struct ledger_header {
    uint64_t magic;
    uint32_t version;
    _Atomic uint32_t period; /* the latest rate other than 0 */
    struct ledger_identity identity;
    uint64_t memory_cap;
    _Atomic uint64_t granted_extents; /* a bit each; their sizes add up to memory_cap at most */
    _Atomic uint64_t losses[LEDGER_LOSS_KINDS];
    _Atomic ledger_ref next_record;
    _Atomic ledger_ref modules;
    _Atomic uint64_t file_offsets[LEDGER_EXTENTS]; /* 0 if the extent is not in a file */
    _Atomic uint64_t file_growth;
    _Atomic uint64_t unfiled_extents; /* a bit for each that the state file could not take */
    /* These fields are on a cache line of their own, since samples write them. */
    alignas(64) _Atomic uint64_t charged_bytes; /* see peak.h */
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t latest_sample; /* or the time of the exit; on the monotonic clock */
    _Atomic uint32_t has_exited;
    alignas(64) struct ledger_site overflow;
    _Atomic ledger_ref roots[1 << LEDGER_ROOT_BITS];
};

#define LEDGER_OVERFLOW_SITE                                                                       \
    ((ledger_ref)(offsetof(struct ledger_header, overflow) / LEDGER_REF_UNIT))

static inline size_t ledger_ref_offset(ledger_ref ref) {
    return (size_t)(ref & ((1U << LEDGER_REF_EXTENT_SHIFT) - 1)) * LEDGER_REF_UNIT;
}

/* Levels quadruple up to a million slots, which keeps them few, and then double, which bounds
 * what is mapped ahead of need. */
static inline size_t ledger_level_buckets(unsigned level) {
    return (size_t)64 << (level <= 5 ? 2 * level : level + 5);
}

static inline size_t ledger_extent_size(unsigned extent) {
    if (extent < LEDGER_RECORD_EXTENTS) {
        return (size_t)64 << 10 << (extent < 10 ? extent : 10);
    }
    return ledger_level_buckets(extent - LEDGER_RECORD_EXTENTS) *
           (sizeof(struct ledger_bucket) + LEDGER_BUCKET_SLOTS * sizeof(struct ledger_entry));
}

_Static_assert(sizeof(struct ledger_header) == 17280, "a new layout needs a new LEDGER_VERSION");

#endif
