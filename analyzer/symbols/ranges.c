#include "symbols/ranges.h"

static int by_address(const void *one, const void *other) {
    const struct range *first = one;
    const struct range *second = other;
    return first->low != second->low ? COMPARE(first->low, second->low)
                                     : COMPARE(first->high, second->high);
}

void ranges_sort(range_vector *ranges) {
    VECTOR_SORT(*ranges, by_address);
}

const struct range *ranges_find(const range_vector *ranges, uint64_t address) {
    size_t below = 0;
    for (size_t above = ranges->count; below < above;) {
        size_t middle = (below + above) / 2;
        if (ranges->items[middle].low <= address) {
            below = middle + 1;
        } else {
            above = middle;
        }
    }
    return below > 0 && address < ranges->items[below - 1].high ? &ranges->items[below - 1] : NULL;
}
