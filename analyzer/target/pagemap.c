#include "target/pagemap.h"

#include "base/clock.h"
#include "support/error.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define RANGES_AT_ONCE 1024
#define ENTRIES_AT_ONCE 8192

/* The PAGEMAP_SCAN request of Linux 6.7, which older headers lack. */
struct range_query {
    uint64_t size, flags, start, end, walk_end, ranges, range_count, most_pages;
    uint64_t inverted, all_of, any_of, reported;
};
struct found_range {
    uint64_t start, end, kinds;
};
#define QUERY_RANGES _IOWR('f', 16, struct range_query)
enum { KIND_FILE = 1 << 2, KIND_PRESENT = 1 << 3, KIND_SWAPPED = 1 << 4, KIND_ZERO = 1 << 5 };

struct search {
    const struct pagemap *pagemap;
    uint64_t unwanted, reported;
    pagemap_visitor *visit;
    void *context;
};

static bool is_wanted(const struct search *search, uint64_t entry) {
    return entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) && !(entry & search->unwanted);
}

static bool visit_batch(const struct search *search, uint64_t start, const uint64_t *entries,
                        size_t count) {
    uint64_t page_size = search->pagemap->page_size;
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (!is_wanted(search, entries[first])) {
            continue;
        }
        uint64_t bits = entries[first] & search->reported;
        while (end < count && is_wanted(search, entries[end]) &&
               (entries[end] & search->reported) == bits) {
            end++;
        }
        if (!search->visit(search->context, start + first * page_size, start + end * page_size,
                           bits)) {
            return false;
        }
    }
    return clock_monotonic() < search->pagemap->deadline || FAIL("copying it took too long.");
}

/* This reads an entry for every page, used or not, so it is slow in a large and sparse region. */
static bool visit_by_entries(const struct search *search, uint64_t start, uint64_t end) {
    uint64_t page_size = search->pagemap->page_size;
    uint64_t entries[ENTRIES_AT_ONCE];
    for (size_t count; start < end; start += count * page_size) {
        count = (end - start) / page_size;
        count = count < ENTRIES_AT_ONCE ? count : ENTRIES_AT_ONCE;
        if (pread(search->pagemap->descriptor, entries, count * sizeof *entries,
                  (off_t)(start / page_size * sizeof *entries)) !=
            (ssize_t)(count * sizeof *entries)) {
            return FAIL("it ended as it was being copied.");
        }
        if (!visit_batch(search, start, entries, count)) {
            return false;
        }
    }
    return true;
}

bool pagemap_visit(const struct pagemap *pagemap, uint64_t start, uint64_t end, uint64_t unwanted,
                   uint64_t reported, pagemap_visitor *visit, void *context) {
    const struct search search = {pagemap, unwanted, reported, visit, context};
    uint64_t absent = KIND_ZERO | (unwanted ? KIND_FILE : 0);
    struct found_range ranges[RANGES_AT_ONCE] = {0};
    while (start < end) {
        struct range_query query = {.size = sizeof query,
                                    .start = start,
                                    .end = end,
                                    .ranges = (uintptr_t)ranges,
                                    .range_count = RANGES_AT_ONCE,
                                    .inverted = absent,
                                    .all_of = absent,
                                    .any_of = KIND_PRESENT | KIND_SWAPPED};
        int count = ioctl(pagemap->descriptor, QUERY_RANGES, &query);
        if (count < 0) {
            return visit_by_entries(&search, start, end);
        }
        for (const struct found_range *range = ranges; range < ranges + count; range++) {
            /* The request cannot tell whether a page is exclusive. */
            if (!(reported ? visit_by_entries(&search, range->start, range->end)
                           : visit(context, range->start, range->end, 0))) {
                return false;
            }
        }
        start = count == RANGES_AT_ONCE ? ranges[RANGES_AT_ONCE - 1].end : end;
    }
    return true;
}
