#include "sample/filter.h"

#include "base/system.h"

#include <string.h>

#include <stdalign.h>

/* The counters fill whole pages, so that the kernel can wipe them in a forked child. */
alignas(SYSTEM_LARGEST_PAGE) _Atomic uint8_t filter_counters[1 << FILTER_BITS];

void filter_clear(void) {
    static const uint8_t zeros[256];
    uint8_t *counters = (uint8_t *)filter_counters;
    for (size_t i = 0; i < sizeof filter_counters; i += sizeof zeros) {
        if (memcmp(counters + i, zeros, sizeof zeros) != 0) {
            memset(counters + i, 0, sizeof zeros);
        }
    }
}
