/* The findings of `leaks`: the code that holds memory, each with a verdict. */
#ifndef HEAPPROF_ANALYSIS_LEAKS_H
#define HEAPPROF_ANALYSIS_LEAKS_H

#include "analysis/blind_spots.h"
#include "analysis/calendar.h"
#include "analysis/judgement.h"
#include "analysis/resident_gap.h"
#include "formats/suppressions.h"

struct leak {
    struct frame where;
    struct example example;
    holding_set holdings;
    enum site_kind kind;  /* the heap, mappings or threads */
    struct estimate live; /* of the last two, what is still mapped */
    int64_t pieces;       /* how many mappings or threads that is */
    struct judgement judgement;
    int64_t never_freed; /* bytes that were live when a process exited */
    const char *thread;  /* the name or the pool that nearly all of it comes from, or NULL */
    struct reach reach;
    struct example lost_example; /* the stack that has lost the most, if any has */
};

struct leaks {
    /* Largest first, except that mappings and threads come last unless they grow. */
    VECTOR(struct leak) sites;
    size_t growing, unclear;
    bool after_exit;
    int64_t running_pid; /* of the first process, if it was running and has not been scanned */
    bool is_by_births;   /* some verdict had no history to go by */
    struct blind_spots blind_spots;
    struct resident_gap resident;
    struct holdings holdings;
    struct gathering *gathering; /* until it is finished */
};

/* The result points into the dataset. */
struct leaks leaks_find(const series_vector *processes, const struct pattern *wrappers,
                        const struct suppressions *suppressions);
/* This judges only the mappings and threads, which takes far less time. */
struct leaks leaks_find_mapped(const struct series *process);
/* These do as leaks_find does, in steps. The processes must come in the order of
 * series_longest_first. */
struct leaks leaks_begin(const struct pattern *wrappers, const struct suppressions *suppressions);
/* Call this first if the holdings are to be added up on a calendar later. */
void leaks_keep_calendar(struct leaks *leaks, const struct calendar *calendar);
void leaks_add(struct leaks *leaks, const struct series *process);
void leaks_finish(struct leaks *leaks);
void leaks_free(struct leaks *leaks);

typedef VECTOR(const struct leak *) leak_order;

/* Returns the sites that have lost blocks directly, then those that have lost them only indirectly,
 * and then the rest. The caller frees the items. */
leak_order leaks_lost_first(const struct leaks *leaks);

/* Returns what the finding holds or, if a shutdown has freed it, what it held before. */
double leaks_size(const struct leak *leak);

#endif
