/* A still copy: a process's memory, registers and ledger, all as they were at one instant. It holds
 * the user's secrets, so none of its bytes may reach a file, a message or a core dump. */
#ifndef HEAPPROF_TARGET_STILL_H
#define HEAPPROF_TARGET_STILL_H

#include "support/string_pool.h"
#include "target/epoll_sets.h"
#include "target/gauges.h"
#include "target/ledger_copy.h"
#include "target/registers.h"

/* The figures that smaps gives for one region, in bytes. A share counts each page as a fraction, by
 * the number of its users. Pages of hugetlbfs are in none of the other figures. */
struct region_usage {
    uint64_t resident, resident_share, anonymous, swapped, swapped_share, huge, hugetlb;
};

/* Adjacent pages of one region that are present or swapped, and have the same bits of pagemap.h. */
struct page_run {
    uint64_t start, end, bits;
};

/* One line of the process's memory map. */
struct region {
    uint64_t start, end, file_offset;
    const char *path; /* as the map gives it: empty, a file's, or a name such as [stack] */
    bool is_readable, is_writable, is_executable, is_shared;
    /* The whole region, or NULL if the process can have written to none of it. Pages that were not
     * copied read as zeros. */
    const uint8_t *bytes;
    const uint64_t *copied; /* a bit for each page, the lowest first; NULL with `bytes` */
    struct region_usage usage;
};

struct still {
    pid_t pid; /* the process's files are reached through this while it lasts */
    uint64_t page_size;
    VECTOR(struct region) regions; /* by address */
    /* Only a copy for an account has these two. */
    VECTOR(struct page_run) pages; /* by address */
    uint64_t resident_share;       /* without the rounding that each region's has */
    thread_vector threads;
    kernel_word_vector epoll_words;
    bool has_library; /* the ledger is valid, though it may be empty */
    struct ledger_copy ledger;
    uint64_t pause; /* nanoseconds */
    bool was_cloned;
    struct gauges gauges;    /* those that jemalloc or tcmalloc has given */
    bool was_allocator_busy; /* so that the clone could not answer; it may at another instant */
    struct string_pool strings;
    void *storage; /* the one mapping that holds every `bytes` and `copied`, or NULL */
    size_t storage_size;
};

/* Returns the region that holds the address, or NULL. */
const struct region *still_region_at(const struct still *still, uint64_t address);
/* Returns these bytes if they lie within one region that has any, or else NULL. */
const void *still_bytes_at(const struct still *still, uint64_t address, uint64_t size);
/* Returns 0 if there is no such word. */
uint64_t still_word_at(const struct still *still, uint64_t address);
void still_free(struct still *still);

#endif
