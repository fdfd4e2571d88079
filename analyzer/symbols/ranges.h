/* Address ranges that do not nest, each with a value, and finding the one that holds an address. */
#ifndef HEAPPROF_SYMBOLS_RANGES_H
#define HEAPPROF_SYMBOLS_RANGES_H

#include "support/memory.h"

#include <stdint.h>

struct range {
    uint64_t low, high;
    size_t value;
};

typedef VECTOR(struct range) range_vector;

void ranges_sort(range_vector *ranges);
/* The ranges must be sorted. Returns NULL if none holds the address. */
const struct range *ranges_find(const range_vector *ranges, uint64_t address);

#endif
