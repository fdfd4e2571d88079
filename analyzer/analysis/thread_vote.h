/* Whether nearly all of a finding comes from the threads of one name, or of one numbered pool. */
#ifndef HEAPPROF_ANALYSIS_THREAD_VOTE_H
#define HEAPPROF_ANALYSIS_THREAD_VOTE_H

#include "analysis/view.h"

struct thread_leader {
    const char *name;
    double lead; /* over all the others together, so it has at least this much */
};

/* A zeroed struct has no votes. */
struct thread_vote {
    struct thread_leader by_name, by_pool;
    double total, samples;
    bool has_named_threads;
};

/* `samples` is how many the amount was estimated from. */
void thread_vote_add(struct thread_vote *vote, const struct row *row, double amount,
                     double samples);
/* Returns the name or the pool, or NULL if no one of them has nearly all. */
const char *thread_vote_winner(const struct thread_vote *vote);
/* Adds the winner to a remark, if there is one. */
const char *thread_vote_remark(const char *remark, const char *winner);

#endif
