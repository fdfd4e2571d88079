/* Finding or adding the record of a frame that is known by its names, and not by an address.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_LEDGER_SOURCE_FRAMES_H
#define HEAPPROF_LEDGER_SOURCE_FRAMES_H

#include "ledger/ledger.h"

struct source_frame {
    const char *function, *file;
    uint32_t line, first_line;
};

/* Returns 0 if the ledger is full. */
ledger_ref source_frames_intern(struct ledger *ledger, const struct source_frame *frame);

#endif
