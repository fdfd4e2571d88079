/* A process and its profiled descendants, followed over time. What one has allocated still counts
 * after it has ended. Between calls it holds no names, so it outlasts names_forget. */
#ifndef HEAPPROF_TARGET_FAMILY_H
#define HEAPPROF_TARGET_FAMILY_H

#include "target/capture.h"

/* As scrapers want them: alloc_objects, alloc_space, inuse_objects and inuse_space. */
#define FAMILY_TYPE_COUNT 4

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

/* All zeros, but for `root` and `symbolizer.search`, is ready. */
struct family {
    pid_t root;
    struct symbolizer symbolizer;
    VECTOR(struct member) members;
    /* Set it if family_hear_of_end will be called. Then members that have ended are listed until it
     * is, so that they do not count twice. */
    bool hears_of_ends;
    VECTOR(struct ledger_identity) seen_off;
    byte_vector departed; /* a pprof file */
    struct family_totals departed_totals;
};

/* Reads every member anew. False if there has never been one. */
bool family_refresh(struct family *family, bool with_blocks);
/* Counts a descendant that may have come and gone between two refreshes. */
void family_hear_of_end(struct family *family, const struct ledger_copy *last);
bool family_is_alive(const struct family *family);
/* NULL if there is no such member. */
const struct member *family_find(const struct family *family, pid_t pid);

/* These are of one member, or of everyone if it is NULL. */
struct family_totals family_add_up(const struct family *family, const struct member *only);
struct profile *family_profile(struct family *family, const struct member *only);

/* With all its sample types. */
struct profile *family_member_profile(struct family *family, const struct member *member);

void family_free(struct family *family);

#endif
