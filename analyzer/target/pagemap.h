/* Reading /proc/PID/pagemap, which tells what lies behind each page of a process. */
#ifndef HEAPPROF_TARGET_PAGEMAP_H
#define HEAPPROF_TARGET_PAGEMAP_H

#include <stdbool.h>
#include <stdint.h>

/* The bits of a page's entry. Shared memory counts as a file. */
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56) /* it is mapped nowhere else */

struct pagemap {
    int descriptor;
    uint64_t page_size;
    uint64_t deadline; /* on the monotonic clock */
};

/* The pages from `start` to `end` have these bits alike. Returning false ends the search. */
typedef bool pagemap_visitor(void *context, uint64_t start, uint64_t end, uint64_t bits);

/* Visits the pages that are present or swapped, in order, but for those with the `unwanted` bit,
 * which is PAGEMAP_FILE or 0. Of their other bits it gives only `reported`. Since Linux 6.7 it also
 * leaves out the kernel's page of zeros. Errors call the process "it". */
bool pagemap_visit(const struct pagemap *pagemap, uint64_t start, uint64_t end, uint64_t unwanted,
                   uint64_t reported, pagemap_visitor *visit, void *context);

#endif
