/* The layout of a ledger of version 1, which heapprof 0.1 wrote. It must never change.
 *
 * Its 48 record extents and 16 levels of blocks have the sizes that their numbers have today. Its
 * references, tallies, buckets and identity are today's too. A block's `sizes` is only its weight.
 */
#ifndef HEAPPROF_TARGET_VERSION1_FORMAT_H
#define HEAPPROF_TARGET_VERSION1_FORMAT_H

#include "ledger/handle.h"

#define VERSION1_EXTENTS (LEDGER_RECORD_EXTENTS + LEDGER_BLOCK_LEVELS)
#define VERSION1_LOSS_KINDS 5
/* In a process, the addresses of the extents lie this far into its struct ledger. */
#define VERSION1_EXTENTS_IN_HANDLE 8

struct version1_site {
    ledger_ref next;
    uint32_t rate, size_class, lane;
    struct ledger_tally allocated, freed_soon, freed_late;
    uint64_t peak_stamp, live_at_peak;
};

struct version1_stack {
    ledger_ref children[4];
    uint64_t hash;
    ledger_ref sites;
    uint32_t depth;
    uint64_t frames[];
};

struct version1_module {
    ledger_ref next;
    uint32_t path_size;
    struct module module;
    char path[];
};

struct version1_header {
    uint64_t magic;
    uint32_t version, period;
    struct ledger_identity identity;
    uint64_t memory_cap, granted_extents;
    uint64_t losses[VERSION1_LOSS_KINDS];
    ledger_ref next_record, modules;
    uint64_t file_offsets[VERSION1_EXTENTS];
    uint64_t file_growth, unfiled_extents;
    alignas(64) uint64_t charged_bytes;
    uint64_t peak_bytes, latest_sample;
    uint32_t has_exited;
    alignas(64) struct version1_site overflow;
    ledger_ref roots[1 << 12];
};

_Static_assert(sizeof(struct version1_header) == 17280 && sizeof(struct ledger_entry) == 32 &&
                   VERSION1_EXTENTS == 64,
               "version 1 shares a part of today's layout that has changed");

#endif
