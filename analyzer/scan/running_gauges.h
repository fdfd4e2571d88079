/* The gauges that can be had of a process without pausing it, cheaply enough for every scrape. */
#ifndef HEAPPROF_SCAN_RUNNING_GAUGES_H
#define HEAPPROF_SCAN_RUNNING_GAUGES_H

#include "target/family.h"
#include "target/gauges.h"

/* Covers the member `only`, or the whole family if `only` is NULL. A gauge that any of them lacks
 * is absent, unless that one has just ended. */
struct gauges running_gauges_add_up(const struct family *family, const struct member *only);

#endif
