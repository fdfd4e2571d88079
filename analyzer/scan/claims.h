/* The resident pages of a process, each of which can be claimed once. Bytes are weighed: a page
 * counts as much as it adds to the kernel's figure. */
#ifndef HEAPPROF_SCAN_CLAIMS_H
#define HEAPPROF_SCAN_CLAIMS_H

#include "target/still.h"

enum page_nature { PAGE_ANONYMOUS, PAGE_OF_FILE, PAGE_SHARED, PAGE_NATURES };

struct weighed_run {
    uint64_t start, end;
    double weight;     /* 0 for pages that are swapped, or of hugetlbfs */
    size_t first_page; /* among those of all runs */
    enum page_nature nature;
};

struct claims {
    const struct still *still;
    VECTOR(struct weighed_run) runs;
    bool *is_claimed;
    struct weighed_run recent;
};

/* With `counts_shares`, a page that several processes have counts as a fraction in each. */
void claims_open(struct claims *claims, const struct still *still, bool counts_shares);
void claims_close(struct claims *claims);

struct claim {
    double bytes[PAGE_NATURES];
};

/* Takes the pages that the range touches, and that nobody has taken. */
struct claim claims_take(struct claims *claims, uint64_t start, uint64_t end);

static inline double claims_sum(struct claim claim) {
    return claim.bytes[PAGE_ANONYMOUS] + claim.bytes[PAGE_OF_FILE] + claim.bytes[PAGE_SHARED];
}

struct presence {
    double resident;
    uint64_t untouched; /* neither present nor swapped */
};

struct presence claims_measure_slowly(struct claims *claims, uint64_t start, uint64_t end);

/* Measures to the byte, whether the pages are claimed or not. */
static inline struct presence claims_measure(struct claims *claims, uint64_t start, uint64_t end) {
    return claims->recent.start <= start && start <= end && end <= claims->recent.end
               ? (struct presence){(double)(end - start) * claims->recent.weight}
               : claims_measure_slowly(claims, start, end);
}

#endif
