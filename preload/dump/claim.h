/* Which dump gets the short name, heap.pb.gz. The library writes each file's claim into its gzip
 * header, so that the decision needs no other file. The command decides by the same rule.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_DUMP_CLAIM_H
#define HEAPPROF_DUMP_CLAIM_H

#include "dump/lineage.h"

/* This is one subfield of a gzip header's extra field. */
struct claim {
    uint8_t tag[2];
    uint16_t size;      /* of the rest */
    uint32_t asked_for; /* by a signal or through the API */
    uint64_t allocated_bytes;
    struct lineage lineage;
};

struct claim claim_make(bool asked_for, uint64_t allocated_bytes, struct lineage lineage);

/* Returns false if there is no such file, or it has no claim. */
bool claim_read(struct claim *claim, const char *path);

/* Returns whether a new dump takes the short name from the dump that has it. */
bool claim_beats(const struct claim *claim, const struct claim *holder);

#endif
