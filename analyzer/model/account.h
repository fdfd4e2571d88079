/* An account of the resident set, and how a profile carries it. docs/profile.md has the names. */
#ifndef HEAPPROF_MODEL_ACCOUNT_H
#define HEAPPROF_MODEL_ACCOUNT_H

#include "model/profile.h"

/* The first few are the parts, which add up to FIGURE_RESIDENT. All are bytes unless they say. */
enum figure {
    PART_HEAP_LIVE,
    PART_HEAP_FREE,
    PART_HEAP_OVERHEAD,
    PART_MAPPED,
    PART_STACKS,
    PART_FILES,
    PART_SHARED,
    PART_PROFILER,
    PART_OTHER,
    PART_COUNT,
    FIGURE_RESIDENT = PART_COUNT,
    FIGURE_ANONYMOUS, /* these two are within it */
    FIGURE_HUGE,
    FIGURE_SWAP, /* and these three are beside it */
    FIGURE_HUGETLB,
    FIGURE_UNTOUCHED, /* of live blocks */
    /* The free heap is made of these four. */
    FIGURE_TRIMMABLE,
    FIGURE_PINNED,
    FIGURE_CACHED,
    FIGURE_TOPS, /* of the arenas that malloc_trim leaves alone */
    FIGURE_ARENAS,
    FIGURE_ARENA_SAVING,     /* the most that one arena for all threads could save */
    FIGURE_THRESHOLD_SAVING, /* the most that a fixed mmap threshold could */
    FIGURE_THREADS,          /* running */
    FIGURE_ENDED_THREADS,    /* whose stacks are still there */
    FIGURE_JOIN_SAVING,      /* what joining them would return */
    FIGURE_PROCESSES,
    FIGURE_FIRST_GAUGE, /* six of them, in the order of target/gauges.h */
    /* The rest are not added up over processes. The largest counts. */
    FIGURE_GAUGE_AGE = FIGURE_FIRST_GAUGE + 6, /* milliseconds, like the next */
    FIGURE_PAUSE,
    FIGURE_RAISED_THRESHOLD, /* 0 unless glibc has raised its mmap threshold */
    FIGURE_CGROUP_LIMIT,
    FIGURE_CGROUP_USED,
    FIGURE_CGROUP_ANONYMOUS,
    FIGURE_CGROUP_CACHE,
    FIGURE_CGROUP_SHARED,
    FIGURE_CGROUP_KERNEL,
    FIGURE_COUNT,
};

#define ACCOUNT_UNKNOWN (-1)

/* The ways in which a row can answer for bytes. These numbers are in files. */
enum charge_kind {
    CHARGE_HEAP,
    CHARGE_PINS,
    CHARGE_UNTOUCHED,
    CHARGE_MAPPED,
    CHARGE_STACKS,
    CHARGE_FILES,
    CHARGE_SHARED,
    CHARGE_OTHER,
    CHARGE_KINDS,
};

/* A note with this added to its index gives the number of samples that the charge rests on. A
 * charge that is exact has none. */
#define CHARGE_SAMPLES 16

/* A row that stands for a file, or anything else that has no stack, has this kind. */
#define ACCOUNT_PLACE "place"

struct account {
    int64_t figures[FIGURE_COUNT];
    const char *allocator, *cgroup; /* each may be NULL */
};

/* Returns an account in which everything is unknown. */
struct account account_blank(void);
const char *account_figure_name(enum figure figure);
const char *account_gauge_name(enum figure gauge);

/* Counts another process in. */
void account_add(struct account *sum, const struct account *more);

void account_write(const struct account *account, struct profile *profile);
/* The strings are the profile's. Returns false if it has no account. */
bool account_read(struct account *account, const struct profile *profile);

/* A gap is a sentence on what the account could not tell, and why. The second returns the next one
 * or NULL, and starts with a `position` of 0. */
void account_add_gap(struct profile *profile, const char *sentence);
const char *account_next_gap(const struct profile *profile, size_t *position);

#endif
