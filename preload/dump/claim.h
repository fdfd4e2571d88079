/* Which dump gets the short name, heap.pb.gz. Each file carries its claim in its gzip header, so
 * the decision needs no other file. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_DUMP_CLAIM_H
#define HEAPPROF_DUMP_CLAIM_H

#include "dump/lineage.h"

/* One subfield of a gzip header's extra field. */
struct claim {
    uint8_t tag[2];
    uint16_t size; /* of the rest */
    uint32_t asked_for;
    uint64_t allocated_bytes;
    struct lineage lineage;
};

void claim_make(struct claim *claim, bool asked_for, uint64_t allocated_bytes);

/* Whether a dump with this claim should replace the file at `path`. */
bool claim_wins(const struct claim *claim, const char *path);

#endif
