/* What would make a process smaller. tests/memory/test_advice.py tries each of these remedies. */
#ifndef HEAPPROF_ANALYSIS_ACCOUNT_ADVICE_H
#define HEAPPROF_ANALYSIS_ACCOUNT_ADVICE_H

#include "model/account.h"

struct remedy {
    const char *name; /* for scripts */
    int64_t bytes;    /* what it would return */
    bool is_upper_bound;
    const char *text; /* a temporary string */
};

typedef VECTOR(struct remedy) remedy_vector;

/* Returns those that are worth the trouble, the surest first. The caller frees the items. */
remedy_vector account_advice(const struct account *account);

#endif
