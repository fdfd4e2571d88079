/* How another process finds the ledger: it looks through the library's data for this. */
#ifndef HEAPPROF_LEDGER_BEACON_H
#define HEAPPROF_LEDGER_BEACON_H

#include "ledger/handle.h"

#define BEACON_MAGIC "heapprof beacon"

struct beacon {
    char magic[sizeof BEACON_MAGIC];
    uint64_t version;             /* LEDGER_VERSION */
    struct ledger *_Atomic *slot; /* holds NULL until the first sample */
};

#endif
