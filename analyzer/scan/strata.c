#include "scan/strata.h"

#include "scan/findings.h"

#include <math.h>

/* If a stratum's samples fall short by more standard deviations than this, some of its blocks had
 * no chance to be sampled, as those from before a fork. */
#define MOST_SHORTFALL 3

void strata_add_sample(struct strata *strata, struct stratum *stratum,
                       const struct sampled_block *sample, double bytes) {
    double weight = strata_weight(sample);
    stratum->sampled_objects += weight;
    stratum->sampled_bytes += weight * bytes;
    stratum->samples++;
    VECTOR_PUSH(strata->samples,
                {stratum, sample->row, weight * bytes, strata_is_estimate(sample)});
}

/* Returns what the samples' bytes are multiplied by. */
static double scale_of(const struct stratum *stratum) {
    if (stratum->sampled_bytes <= 0) {
        return 0;
    }
    double weight = stratum->sampled_objects / (double)stratum->samples;
    double deviation = sqrt(stratum->objects * fmax(0, weight - 1));
    double scale = stratum->bytes / stratum->sampled_bytes;
    return stratum->objects - stratum->sampled_objects <= MOST_SHORTFALL * deviation
               ? scale
               : fmin(1, scale);
}

void strata_finish(struct strata *strata, enum charge_kind kind, struct charges *charges) {
    FOR_EACH (sample, strata->samples) {
        charges_add_row(charges, kind, sample->row, sample->bytes * scale_of(sample->stratum),
                        sample->is_estimate);
    }
    for (unsigned size = 0; size < STRATA_SIZE_CLASSES; size++) {
        for (const struct stratum *stratum = strata->all[size]; stratum < strata->all[size] + 2;
             stratum++) {
            double rest = stratum->bytes - stratum->sampled_bytes * scale_of(stratum);
            if (rest >= 1) {
                charges_add_place(charges, kind, findings_name_size(size), rest);
            }
        }
    }
    free(strata->samples.items);
}
