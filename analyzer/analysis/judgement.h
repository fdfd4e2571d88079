/* What `leaks` says about one finding. */
#ifndef HEAPPROF_ANALYSIS_JUDGEMENT_H
#define HEAPPROF_ANALYSIS_JUDGEMENT_H

#include "analysis/estimate.h"

/* An estimate from fewer samples than this is too rough to judge. */
#define JUDGEMENT_FEWEST_SAMPLES 10
/* Times are counted in milliseconds, so a shorter run has no shape. */
#define JUDGEMENT_SHORTEST_SECONDS 0.02

enum verdict { VERDICT_GROWING, VERDICT_UNCLEAR, VERDICT_BOUNDED };

struct judgement {
    enum verdict verdict;
    const char *evidence;
    uint64_t settling_rate; /* a HEAPPROF_RATE that would give enough samples, or 0 */
    bool is_by_births;      /* there was no history to judge */

    /* The rest is set only for growth, and all but the first only if there is a history. */
    double bytes_per_minute;
    double began, ended; /* seconds since the process began */
    double grown_bytes;  /* between the two */
    double held_bytes;   /* when it ended */
    bool until_shutdown; /* and then it was freed */
};

static inline struct judgement judgement_of(enum verdict verdict, const char *evidence) {
    return (struct judgement){.verdict = verdict, .evidence = evidence};
}

/* Says that there are too few samples of these bytes, and which rate would give enough. */
struct judgement judgement_of_too_few(const char *what, double bytes, double samples);
/* Returns when the growth began, or when the warm-up ended if that is later. */
double judgement_growth_start(const struct judgement *judgement);
/* Returns the seconds in which the bytes double at the present pace, or NAN if they do not grow. */
double judgement_doubling_seconds(const struct judgement *judgement);
const char *judgement_verdict_name(enum verdict verdict);

#endif
