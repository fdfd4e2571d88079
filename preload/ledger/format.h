/* The ledger's layout. It holds no locks, and its parts refer to each other by offsets, so it can
 * be read at any instant, from any address, and after its writers have died.
 *
 * A ledger is a set of extents, which the header's directory lists. They are mapped one by one as
 * they are needed, because reserving the cap up front would count against the host's RLIMIT_AS and
 * RLIMIT_MEMLOCK. An extent starts as zeros, and zeros are a valid empty state.
 *
 * A reader skips each kind of extent and of record that it does not know, so kinds can be added
 * within one version. An addition that a reader must not skip gets a bit in `required_features`. */
#ifndef HEAPPROF_LEDGER_FORMAT_H
#define HEAPPROF_LEDGER_FORMAT_H

#include "base/compiler.h"
#include "base/module.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEDGER_MAGIC UINT64_C(0x666f727070616568) /* "heapprof" */
#define LEDGER_VERSION 2
#define LEDGER_KNOWN_FEATURES 0

/* A state file is the first extent, and then the others where the directory says. So is the memory
 * that a process shares with `heapprof run`. */
#define LEDGER_FILE_PREFIX "heapprof."
#define LEDGER_FILE_SUFFIX ".state"
#define LEDGER_FILE_ALIGNMENT (UINT64_C(64) << 10)

#define LEDGER_EXTENTS 128

enum extent_kind {
    EXTENT_ABSENT,
    EXTENT_RECORDS, /* records, one after another; in the first extent they follow the header */
    EXTENT_BLOCKS,  /* one level of the table of live blocks */
    EXTENT_LEAVES,  /* leaves of the map of live blocks, one after another */
};

static inline bool extent_kind_has_blocks(uint32_t kind) {
    return kind == EXTENT_BLOCKS || kind == EXTENT_LEAVES;
}

/* The other fields are valid once `kind` is set. */
struct ledger_directory_entry {
    _Atomic uint64_t size;
    _Atomic uint64_t file_offset;
    _Atomic uint64_t address; /* in the writers' process, for those who read its memory */
    _Atomic uint32_t kind;
    _Atomic uint32_t is_unfiled; /* it is in private memory, and not in the file */
};

/* Where a record is: extent << 24 | offset / 8. Zero, where the header is, means none. */
typedef uint32_t ledger_ref;
#define LEDGER_REF_EXTENT_SHIFT 24
#define LEDGER_REF_UNIT 8

static inline size_t ledger_ref_offset(ledger_ref ref) {
    return (size_t)(ref & ((1U << LEDGER_REF_EXTENT_SHIFT) - 1)) * LEDGER_REF_UNIT;
}

/* Records are only ever added. Each begins with a tag, kind << 24 | size / 8, so that a reader can
 * go through an extent from record to record. A tag of 0 ends the extent. */
typedef _Atomic uint32_t record_tag;
#define RECORD_KIND_SHIFT 24

enum record_kind {
    RECORD_MODULE = 1,
    RECORD_STACK,
    RECORD_SITE,
    RECORD_HISTORY,
    RECORD_STRING,
    RECORD_SOURCE_FRAME,
    RECORD_RESIDENT,
    RECORD_GAUGES,
    RECORD_ATTACHMENT,
};

static inline uint32_t record_units(uint32_t tag) {
    return tag & ((1U << RECORD_KIND_SHIFT) - 1);
}

struct ledger_module {
    record_tag tag;
    _Atomic uint32_t path_size; /* with the terminator; 0 until the rest is filled in */
    ledger_ref next;            /* for writers, who keep the modules in a list */
    struct module module;
    char path[];
};

/* Stacks form a tree. Each is its parent with further frames inside it, as a rule one. A parent
 * always has a lower reference.
 *
 * Writers find the children of a stack through a hash trie, which grows without ever moving
 * anything: each bit of the hash of the frames picks a sibling. Readers do not use the trie. */
struct ledger_stack {
    record_tag tag;
    ledger_ref parent;
    _Atomic ledger_ref sites; /* 0 at least until the rest is filled in */
    _Atomic ledger_ref first_child, siblings[2];
    uint64_t frames[]; /* innermost first, up to the end of the record */
};

/* The first two are the heap, and only they count in its totals and its peak. The others have
 * rate 1. A reservation is a mapping that cannot be used yet. An arena is one that holds Python's
 * objects, if those are sampled. */
enum site_kind {
    SITE_HEAP,
    SITE_POOL,
    SITE_MAPPING,
    SITE_THREAD_STACK,
    SITE_RESERVATION,
    SITE_ARENA,
    SITE_KINDS
};

static inline bool site_kind_is_heap(unsigned kind) {
    return kind <= SITE_POOL;
}

/* Their bytes count in no total, and they have no history. */
static inline bool site_kind_is_uncounted(unsigned kind) {
    return kind >= SITE_RESERVATION;
}

/* The table of blocks also has each unbroken piece of a mapping or a reservation, by its start, and
 * each thread, by its pthread_t. Their keys are that address with one of these marks. */
#define LEDGER_MAPPING_MARK (UINT64_C(1) << 62 | 1)
#define LEDGER_THREAD_MARK (UINT64_C(1) << 62 | 3)

static inline uint64_t ledger_marked_address(uint64_t key) {
    return key & ~LEDGER_THREAD_MARK;
}

/* A pool's first block often has the address of the pool. No malloc block has such a key. */
static inline uint64_t ledger_pool_key(uint64_t address) {
    return address << 5 | 31;
}

static inline uint64_t ledger_pool_address(uint64_t key) {
    return key >> 5;
}

struct ledger_string {
    record_tag tag;
    char text[];
};

/* A frame that is no address in an ELF file, such as an interpreter's. A stack refers to it by
 * FRAME_MAKE(FRAME_RECORD_MODULE, its ref). */
struct ledger_source_frame {
    record_tag tag;
    ledger_ref function, file; /* strings */
    uint32_t line;
    uint32_t first_line;            /* of the function */
    _Atomic ledger_ref siblings[2]; /* for writers */
};

/* What sets one site of a stack apart from the others. */
struct site_key {
    uint32_t rate;
    uint8_t size_class; /* log2 */
    uint8_t kind;
    uint16_t lane;          /* sites that differ only in this are one site to a reader */
    ledger_ref thread_name; /* a string, or 0 */
};

struct ledger_tally {
    _Atomic uint64_t objects, bytes;
};

/* The tallies only rise:
 *
 *   live    = allocated - freed_soon - freed_late
 *   at peak = peak_stamp == header.peak_bytes ? live_at_peak : live */
struct ledger_site {
    record_tag tag;
    ledger_ref next; /* of the same stack */
    struct site_key key;
    _Atomic ledger_ref history; /* its newest, 0, or LEDGER_HISTORY_LOST */
    struct ledger_tally allocated, freed_soon, freed_late;
    _Atomic uint64_t peak_stamp, live_at_peak;
    /* How often a sample was larger than the one before it, and how often smaller. Both are halved
     * when one is full. */
    _Atomic uint32_t last_size;
    _Atomic uint16_t size_rises, size_falls;
};

/* This stands for a site's history once a part of it could not be recorded. */
#define LEDGER_HISTORY_LOST ((ledger_ref)1)

/* A table of cells, which history.h explains. A cell is 0, or bin << 47 | a signed count of bytes.
 */
#define HISTORY_BYTES_BITS 47

struct ledger_history {
    record_tag tag;
    ledger_ref older; /* a smaller table, whose cells count too */
    _Atomic uint64_t cells[];
};

/* A level of the block table is an array of buckets followed by LEDGER_BUCKET_SLOTS arrays of
 * entries, one entry a bucket in each. Low slots fill first, so a level that is lightly loaded
 * leaves most of its pages untouched. */
#define LEDGER_BUCKET_SLOTS 16

/* Each slot has one byte: 0 if it is free, or else a hash of the key that has claimed it. */
struct ledger_bucket {
    _Atomic uint64_t tags[LEDGER_BUCKET_SLOTS / 8];
};

/* `sizes` is the block's weight in bytes, if that is also its real size. Otherwise it is
 * LEDGER_TWO_SIZES | real size << 32 | what the weight adds to that. A block of 2 GiB or more is
 * always stored in the first way, which loses its real size only at a rate above 64 MiB. */
#define LEDGER_TWO_SIZES (UINT64_C(1) << 63)

struct ledger_entry {
    _Atomic uint64_t key; /* 0 unless the other fields are valid */
    _Atomic uint64_t sizes, born;
    _Atomic uint32_t site, objects;
};

#define LEDGER_BYTES_PER_BUCKET                                                                    \
    (sizeof(struct ledger_bucket) + LEDGER_BUCKET_SLOTS * sizeof(struct ledger_entry))

/* In exact mode, small blocks are in a map instead. It has a place for each 32 bytes of a leaf's
 * span, which is the least that lies between two blocks of glibc's. */
#define LEDGER_PLACE_SPAN 32
#define LEDGER_LEAF_SPAN 8192

struct ledger_place {
    _Atomic uint64_t not_born; /* the time inverted, or 0 if the place is free */
    /* 0 unless the place is valid, and then site << 32 | size << 16 | 32 | key % 32. */
    _Atomic uint64_t block;
};

static inline uint64_t ledger_place_key(uint64_t leaf_start, size_t index, uint64_t block) {
    return leaf_start + index * LEDGER_PLACE_SPAN + block % LEDGER_PLACE_SPAN;
}

struct ledger_leaf {
    alignas(16) _Atomic uint64_t start; /* the lowest key, or 0 if the leaf is not in use */
    uint64_t spare;
    struct ledger_place places[LEDGER_LEAF_SPAN / LEDGER_PLACE_SPAN];
};

/* A ledger that `heapprof attach` has begun has this record. The command fills it in. */
struct attachment_figures {
    uint64_t earlier_heap;      /* the most that the blocks from before the attachment took then */
    uint64_t earlier_anonymous; /* resident or swapped */
    /* By how much the allocator's and the kernel's totals are higher now, if they are. */
    uint64_t heap_growth, mapped_growth;
    uint64_t has_unknown_allocator;
};

struct ledger_attachment {
    record_tag tag;
    struct attachment_figures figures;
};

/* A lease is 0, or the pid of that command. The kernel turns it into this when the command dies,
 * as it does with a robust mutex. */
#define LEDGER_LEASE_ABANDONED UINT32_C(0x40000000)

static inline bool ledger_lease_holds(uint32_t lease) {
    return lease != 0 && lease < LEDGER_LEASE_ABANDONED;
}

enum ledger_loss {
    LEDGER_LOST_SAMPLES, /* not recorded at all */
    LEDGER_LOST_STACKS,  /* recorded under [overflow] for want of room for their stack */
    LEDGER_LOST_BLOCKS,  /* counted under [overflow] as allocated, but not followed while live */
    LEDGER_LOST_FREES,   /* freed behind our back, and noticed when the address came again */
    LEDGER_LOST_DUMPS,
    LEDGER_LOST_HISTORIES, /* sites whose history found no room */
    LEDGER_LOST_MAPPINGS,  /* calls that changed mappings or threads, and were not recorded */
    LEDGER_LOSS_KINDS,
};

#define LEDGER_MOST_LOSS_KINDS 16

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
    uint64_t required_features;
    struct ledger_identity identity;
    ledger_ref first_record;
    uint32_t has_history; /* 0 only in a ledger that was converted from version 1 */
    _Atomic uint64_t losses[LEDGER_MOST_LOSS_KINDS];
    struct ledger_directory_entry directory[LEDGER_EXTENTS];
    _Atomic uint64_t resident_at_exit;   /* bytes; 0 if unknown, and in private memory */
    _Atomic uint64_t unreached_children; /* forked, and could not hand their ledgers over */
    char successor[64];                  /* the program that an exec is starting, or empty */
    _Atomic uint64_t starting_children;  /* forked, and yet to try */
    _Atomic ledger_ref resident, gauges; /* records, or 0 */
    _Atomic uint64_t mapped_bytes;       /* live, in mappings and threads */
    _Atomic uint32_t lease;              /* an attached process samples only while this holds */
    ledger_ref attachment;               /* a record, or 0 */
    _Atomic uint32_t python;             /* see python_state.h: the state << 16 | the version */
    uint32_t spare[3];                   /* zeros */
    /* These are on a cache line of their own, since samples write them. Times are monotonic. */
    alignas(64) _Atomic uint64_t charged_bytes; /* see peak.h */
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t latest_sample;
    _Atomic uint64_t latest_free; /* of an older block, or a birth of a mapping; see history.c */
    _Atomic uint64_t exited;      /* 0 until the process has begun to exit */
    alignas(64) struct ledger_site overflow;

    /* The rest is for writers only, and can change within a version. */
    uint64_t memory_cap;
    _Atomic uint64_t granted_extents; /* a count of each kind; they fit memory_cap */
    _Atomic uint64_t file_growth;
    _Atomic ledger_ref next_record;
    _Atomic ledger_ref modules;
    _Atomic ledger_ref outermost; /* the first of the stacks that have no parent */
};

/* Many a small tool maps a file or two. A heap of this size would most likely have been sampled. */
static inline bool ledger_has_notable_mappings(const struct ledger_header *header) {
    return header->mapped_bytes >= UINT64_C(1) << 20;
}

#define LEDGER_OVERFLOW_SITE                                                                       \
    ((ledger_ref)(offsetof(struct ledger_header, overflow) / LEDGER_REF_UNIT))

_Static_assert(offsetof(struct ledger_header, memory_cap) == 4640 &&
                   sizeof(struct ledger_site) == 96,
               "a new layout needs a new LEDGER_VERSION");

#endif
