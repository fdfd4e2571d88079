/* A process and its profiled descendants, followed over time. What one has allocated still counts
 * after it has ended. */
#ifndef HEAPPROF_TARGET_FAMILY_H
#define HEAPPROF_TARGET_FAMILY_H

#include "target/capture.h"

#include <pthread.h>

struct member {
    pid_t pid;
    struct ledger_copy copy; /* the latest that could be made */
    struct proc_status status;
};

struct family_totals {
    struct site_values values;
    uint64_t losses[LEDGER_LOSS_KINDS];
    uint64_t processes, resident_bytes, anonymous_bytes, mapped_bytes, profiler_bytes;
};

/* Set `root` and `symbolizer.search`, and leave the rest zeroed. */
struct family {
    pid_t root;
    pthread_mutex_t lock; /* threads that share the family hold this while they work */
    struct symbolizer symbolizer;
    VECTOR(struct member) members;
    /* Set this if family_add_final_copy will be called. A member that has ended then stays in
     * `retired` until that call, so that it does not count twice. */
    bool gets_final_copies;
    VECTOR(struct ledger_identity) retired;
    struct profile *ended; /* what the members that have ended allocated, or NULL */
    struct family_totals ended_totals;
};

/* Reads every member anew. Returns false if there has never been one. */
bool family_refresh(struct family *family, bool with_blocks);
/* Counts a descendant that may have come and gone between two refreshes. */
void family_add_final_copy(struct family *family, const struct ledger_copy *last);
bool family_is_alive(const struct family *family);
/* Returns NULL if there is no such member. */
const struct member *family_find(const struct family *family, pid_t pid);

/* These two cover the member `only`, or the whole family if `only` is NULL. */
struct family_totals family_add_up(const struct family *family, const struct member *only);
struct profile *family_profile(struct family *family, const struct member *only);

/* Returns one member's profile, with all its sample types. */
struct profile *family_member_profile(struct family *family, const struct member *member);

void family_free(struct family *family);

#endif
