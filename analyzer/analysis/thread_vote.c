/* This is Boyer and Moore's majority vote, which needs no table of names. */
#include "analysis/thread_vote.h"

#include "analysis/judgement.h"

/* A name with 95% of the total always has this lead, and one with less than 90% never. */
#define NEARLY_ALL 0.9

static void count(struct thread_leader *leader, const char *name, double amount) {
    leader->lead += name == leader->name ? amount : -amount;
    if (leader->lead < 0) {
        *leader = (struct thread_leader){name, -leader->lead};
    }
}

void thread_vote_add(struct thread_vote *vote, const struct row *row, double amount,
                     double samples) {
    if (amount > 0) {
        count(&vote->by_name, row->thread.name, amount);
        count(&vote->by_pool, row->thread.pool, amount);
        vote->total += amount;
        vote->samples += samples;
        vote->has_named_threads |= row->has_named_threads;
    }
}

const char *thread_vote_winner(const struct thread_vote *vote) {
    if (!vote->has_named_threads || vote->samples < JUDGEMENT_FEWEST_SAMPLES) {
        return NULL;
    }
    return vote->by_name.name && vote->by_name.lead >= NEARLY_ALL * vote->total ? vote->by_name.name
           : vote->by_pool.lead >= NEARLY_ALL * vote->total                     ? vote->by_pool.name
                                                                                : NULL;
}

const char *thread_vote_remark(const char *remark, const char *winner) {
    return winner ? temp_format("%s%sit comes from threads named %s", remark, *remark ? "; " : "",
                                winner)
                  : remark;
}
