#include "sample/filter.h"

#include "base/system.h"

#include <stdalign.h>

/* The counters fill whole pages, so that the kernel can wipe them in a forked child. */
alignas(SYSTEM_LARGEST_PAGE) _Atomic uint8_t filter_counters[1 << FILTER_BITS];
