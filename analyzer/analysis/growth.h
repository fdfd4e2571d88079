/* Whether a curve is growing at its end. docs/leaks.md explains the rules. */
#ifndef HEAPPROF_ANALYSIS_GROWTH_H
#define HEAPPROF_ANALYSIS_GROWTH_H

#include "analysis/outline.h"

/* How many standard deviations a rise must be. A site is tried over several spans and a profile has
 * many sites, so this is stricter than the usual 2. It takes 13 samples. */
#define GROWTH_SURE 3.5

enum growth_kind {
    GROWTH_NONE,
    GROWTH_SLOWING,   /* it rose, but at less and less of a pace */
    GROWTH_STOPPED,   /* it rose, and then paused for longer than it ever had */
    GROWTH_FEW_STEPS, /* it may be a buffer that doubles, but has not done so often enough */
    /* The rest are growing. */
    GROWTH_OF_FLOOR,
    GROWTH_BENEATH_SWINGS,
    GROWTH_IN_STEPS,
};

struct growth {
    enum growth_kind kind;
    /* These are set only if it is growing. */
    size_t began; /* the index of a point */
    double bytes_per_second;
    double bytes; /* since it began */
};

static inline bool growth_goes_on(const struct growth *growth) {
    return growth->kind >= GROWTH_OF_FLOOR;
}

/* A rise counts if it is at least `sureness` standard deviations. */
struct growth growth_find(const struct outline *outline, double sureness);

#endif
