/* What the steps of an account share. Each claims some pages, and enters them here. */
#ifndef HEAPPROF_SCAN_BOOKS_H
#define HEAPPROF_SCAN_BOOKS_H

#include "scan/charges.h"
#include "scan/claims.h"
#include "scan/samples.h"

#include <math.h>

struct books {
    const struct still *still;
    struct claims claims;
    struct charges charges;
    /* The blocks are in the order of their addresses. One whose fate is set has been entered. */
    struct samples samples;
    double figures[FIGURE_COUNT]; /* NAN while one is unknown */
};

static inline void books_add(struct books *books, enum figure figure, double amount) {
    double *sum = &books->figures[figure];
    *sum = isnan(*sum) ? amount : *sum + amount;
}

#endif
