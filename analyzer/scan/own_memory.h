/* The memory that heapprof's library has in a process. */
#ifndef HEAPPROF_SCAN_OWN_MEMORY_H
#define HEAPPROF_SCAN_OWN_MEMORY_H

#include "scan/modules.h"

/* The ranges are in no order, and may overlap. A range's value is 1 if it may have the only copy of
 * one of the program's pointers. The caller frees the items. */
range_vector own_memory_find(const struct still *still, const module_vector *modules);

#endif
