/* Who answers for the bytes of an account: rows of the profile, and places that have no stack. */
#ifndef HEAPPROF_SCAN_CHARGES_H
#define HEAPPROF_SCAN_CHARGES_H

#include "model/account.h"
#include "support/keyed.h"

struct charge {
    enum charge_kind kind;
    uint32_t row;      /* as in samples.h, or PROFILE_NONE for a place */
    const char *place; /* a temporary string */
    double bytes;
    uint64_t samples; /* 0 if it is exact */
};

/* A zeroed struct has none. */
struct charges {
    VECTOR(struct charge) all;
    struct keyed numbers;
};

void charges_add_row(struct charges *charges, enum charge_kind kind, uint32_t row, double bytes,
                     bool is_estimate);
void charges_add_place(struct charges *charges, enum charge_kind kind, const char *name,
                       double bytes);

/* Puts the charges into the profile that was made from their ledger, and frees them. */
void charges_finish(struct charges *charges, struct profile *profile);

/* Gives `sum` a row without values for each of the other's rows that has a charge. */
void charges_copy(struct profile *sum, const struct profile *other);

#endif
