/* What a still copy takes of each region of a process, and how much that comes to. */
#ifndef HEAPPROF_TARGET_STILL_PLAN_H
#define HEAPPROF_TARGET_STILL_PLAN_H

#include "target/still.h"

/* For an account of the resident set, the copy also says which pages are resident, and has the
 * allocator's gauges. It then needs no shared memory, unless it is for marking too. */
enum still_purpose { STILL_FOR_MARKING, STILL_FOR_ACCOUNT, STILL_FOR_BOTH };

enum wanted_pages {
    WANT_NONE,
    WANT_WRITTEN, /* the anonymous and swapped pages of a private mapping */
    WANT_MAPPED,  /* those pages of a shared mapping that the process has used */
    WANT_ALL,
};

struct region_plan {
    enum wanted_pages wanted;
    uint64_t bytes;
    bool is_in_clone; /* a clone has the region, and the process cannot change it there */
};

struct address_range {
    uint64_t start, end;
};

struct still_plan {
    VECTOR(struct region_plan) regions;    /* one for each of the copy's */
    VECTOR(struct address_range) left_out; /* the ledger's extents, by address */
    uint64_t bytes, bytes_in_clone;
    uint64_t span; /* the whole size of the regions of which anything is wanted */
    bool forbids_clone;
    enum still_purpose purpose;
};

/* Fills in the copy's page size and regions, but no bytes. The copy must have its pid, and its
 * ledger if there is one. Errors call the process "it". Free the plan after a failure too. */
bool still_plan_make(struct still_plan *plan, struct still *still, enum still_purpose purpose);
void still_plan_free(struct still_plan *plan);

/* Fills in only the page size and the regions, without their usage. That spares the kernel a walk
 * of the page tables. It records no error. */
bool still_plan_read_map(struct still *still);

/* Returns whether this path in a memory map is one of the usual names of shared memory. */
bool still_plan_is_shared_memory(const char *path);

/* Returns the first part of the range that is not left out, which is empty if there is none. */
struct address_range still_plan_first_part(const struct still_plan *plan,
                                           struct address_range range);

#endif
