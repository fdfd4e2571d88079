/* A process and its profiled descendants, followed over time. What one has allocated still counts
 * after it has ended. */
#ifndef HEAPPROF_TARGET_FAMILY_H
#define HEAPPROF_TARGET_FAMILY_H

#include "model/merge.h"
#include "target/capture.h"

#include <pthread.h>

struct member {
    pid_t pid;
    struct ledger_copy copy;   /* the latest that could be made */
    struct proc_status status; /* zeros if /proc does not show the process */
};

typedef VECTOR(struct member) member_vector;

struct family_totals {
    struct site_values values;
    uint64_t losses[LEDGER_LOSS_KINDS];
    uint64_t processes, resident_bytes, anonymous_bytes, mapped_bytes, profiler_bytes;
};

struct family {
    pid_t root; /* its descendants are looked for in /proc */
    /* Whoever has the ledgers calls family_add_ended and fills the two vectors, which are empty. */
    bool (*supply)(void *supplier, bool with_blocks);
    void *supplier;
    pthread_mutex_t lock; /* threads that share the family hold this while they work */
    struct symbolizer symbolizer;
    /* If this is set, new descendants may be found a little late, and of the processes that have
     * ended only the totals are kept. */
    bool is_read_often;
    uint64_t next_search;
    size_t downloads_seen;
    member_vector members;
    member_vector leaving; /* they are in an exec, so only what they have allocated counts */
    struct merge ended;    /* what the members that have ended allocated */
    struct family_totals ended_totals;
};

/* `search` must outlive the family. Set `supply` afterwards if `root` is 0. */
void family_open(struct family *family, pid_t root, const struct debug_search *search);
/* Reads the root and its descendants, and warns of those that cannot be read or that bypass the
 * library. Fails if there is no member. */
bool family_take_first_look(struct family *family);
/* Reads every member anew. Returns false if there has never been one. */
bool family_refresh(struct family *family, bool with_blocks);
/* Counts a process that has ended. `profile` is made from its copy, or is NULL if that failed. */
void family_add_ended(struct family *family, const struct ledger_copy *copy,
                      const struct profile *profile);
bool family_is_alive(const struct family *family);
/* Returns NULL if there is no such member. */
const struct member *family_find(const struct family *family, pid_t pid);

/* These two cover the member `only`, or the whole family if `only` is NULL. */
struct family_totals family_add_up(const struct family *family, const struct member *only);
struct profile *family_profile(struct family *family, const struct member *only);

/* Returns one member's profile, with all its sample types. */
struct profile *family_member_profile(struct family *family, const struct member *member,
                                      enum dump_reason reason);

void family_free(struct family *family);

#endif
