#include "analysis/judgement.h"

#include "analysis/timeline.h"
#include "support/temp.h"

#include <math.h>

/* With this many samples of its growth, a site is nearly always recognised. */
#define SETTLING_SAMPLES 40

struct judgement judgement_of_too_few(const char *what, double bytes, double samples) {
    double rate = exp2(floor(log2(fmin(fmax(1, bytes / SETTLING_SAMPLES), 0x1p62))));
    double count = fmax(1, round(samples));
    const char *spelt =
        rate >= 1024 ? temp_format("%.0fK", rate / 1024) : temp_format("%.0f", rate);
    struct judgement judgement = judgement_of(
        VERDICT_UNCLEAR, temp_format("%sonly %.0f sample%s; HEAPPROF_RATE=%s would settle it", what,
                                     count, count == 1 ? "" : "s", spelt));
    judgement.settling_rate = (uint64_t)rate;
    return judgement;
}

double judgement_growth_start(const struct judgement *judgement) {
    return fmax(judgement->began, TIMELINE_WARM_UP * judgement->ended);
}

double judgement_doubling_seconds(const struct judgement *judgement) {
    return judgement->verdict == VERDICT_GROWING && judgement->bytes_per_minute > 0
               ? 60 * judgement->held_bytes / judgement->bytes_per_minute
               : NAN;
}

const char *judgement_verdict_name(enum verdict verdict) {
    return verdict == VERDICT_GROWING   ? "growing"
           : verdict == VERDICT_BOUNDED ? "bounded"
                                        : "unclear";
}
