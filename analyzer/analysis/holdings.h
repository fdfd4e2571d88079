/* The rows that `leaks` judges, from all processes and dumps, each with its blame. Any set of them
 * has a curve, so a finding is just such a set. */
#ifndef HEAPPROF_ANALYSIS_HOLDINGS_H
#define HEAPPROF_ANALYSIS_HOLDINGS_H

#include "analysis/reach.h"
#include "analysis/set_aside.h"
#include "analysis/sites.h"
#include "analysis/timeline.h"

struct held_dump {
    const struct timeline *timeline; /* NULL for the pools, which are of no one process */
    const struct view *view;         /* only for its frames */
    uint32_t index;                  /* in the series */
    bool is_latest;
    struct measure live, objects, allocated, born, mapped;
    bool *is_users; /* for each of the view's frames */
};

/* What some rows add up to, apart from their past. A zeroed struct is the sum of none. */
struct holding_sums {
    struct estimate live; /* in the latest dumps */
    int64_t never_freed;  /* bytes of the heap that were live when a process exited */
    int64_t pieces;       /* mappings or threads, in the latest dumps */
    bool lacks_history, ever_held;
};

/* A set's curve has the times of its longest process. A pool is added up at the times of the
 * longest that has its stack, and of those that can be the longest of a larger part of its site. */
#define POOL_MOST_CURVES 4

/* All that the analyses ask of one stack's rows in any number of processes. */
struct pool {
    struct holding_sums sums;
    struct reach reach;
    size_t curve_count;
    const struct timeline *timelines[POOL_MOST_CURVES]; /* the stack's own comes first */
    struct curve *curves;
    struct birth_record *births;
    struct calendar_point *by_calendar; /* NULL unless a calendar was kept */
};

/* One row of one dump, or a pool. */
struct holding {
    const struct held_dump *dump;
    const struct row *row; /* a pool's has only the stack */
    struct pool *pool;
    const char *library; /* as in struct blame */
    uint32_t depth;      /* of the blamed frame */
    uint32_t site;
    const struct reach *reach; /* NULL unless it is of a latest dump that a scan made */
};

/* Its items are in the order of their addresses, which keeps each process's together. A set
 * that is judged has rows of one kind. */
typedef VECTOR(const struct holding *) holding_set;

/* gathering.h makes and frees this. */
struct holdings {
    VECTOR(struct holding) all;
    VECTOR(struct held_dump *) dumps;
    VECTOR(struct timeline *) timelines;
    struct sites sites;
    struct stack_store *stacks;
    struct arena rows; /* copies of those whose views do not stay */
    /* These bytes of the latest dumps are left out. */
    int64_t suppressed_bytes, suppressed_mapped_bytes, runtime_bytes;
    set_aside_totals set_aside;
    struct scan_totals scan;
};

/* The holding must not be a pool. */
static inline struct estimate holding_value(const struct holding *holding, struct measure measure) {
    return estimate_of_row(holding->row, measure);
}

/* Returns the row's live bytes or, if it is not of the heap, what it still has mapped. */
static inline struct estimate holdings_live_in(const struct held_dump *dump,
                                               const struct row *row) {
    return estimate_of_row(row, row->kind == SITE_HEAP ? dump->live : dump->mapped);
}

/* Returns what a latest dump's row held at this share of its process's life. */
double holding_live_at(const struct holding *holding, double share);

static inline struct example holdings_example(const struct holding *holding) {
    return (struct example){{holding->dump->view, holding->row->frames, holding->row->depth},
                            0,
                            holding->depth,
                            holding->library};
}

/* A part of a set is a pool, or the rows of one process. Returns the size of the one that begins
 * with this holding. */
size_t holdings_count_of_part(const holding_set *set, size_t first);

void holdings_add_up(const holding_set *set, struct holding_sums *sums);
void holdings_add_reach(const holding_set *set, struct reach *sum);
/* Moves all of `more` to the end of the set, which is then out of order until it is sorted. */
void holdings_move(holding_set *set, holding_set *more);
void holdings_sort(holding_set *set);

#endif
