/* Where the stubs of an attached process lead. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_ATTACHED_WRAPPERS_H
#define HEAPPROF_ATTACHED_WRAPPERS_H

#include "ledger/attach_format.h"

/* Gives the address of the wrapper of each shape. */
void wrappers_list(uint64_t wrappers[SHAPE_COUNT]);

#endif
