#include "scan/sampled_account.h"

#include "base/clock.h"
#include "scan/strata.h"

#define OLDEST_GAUGE (10 * CLOCK_MILLISECOND)

bool sampled_account_has_gauge(const struct still *still, enum gauge gauge) {
    return still->gauges.has[gauge] && still->gauges.age <= OLDEST_GAUGE;
}

static struct presence presence_of(struct books *books, const struct sampled_block *sample) {
    return sample->fate == SAMPLE_UNJUDGED ? claims_measure(&books->claims, sample->entry.key,
                                                            sample->entry.key + sample->entry.size)
                                           : (struct presence){0};
}

struct sums {
    double resident, absent; /* the second is untouched, swapped, or another process's share */
};

static struct sums add_up(struct books *books) {
    struct sums sums = {0};
    FOR_EACH (sample, books->samples.blocks) {
        double resident = presence_of(books, sample).resident;
        sums.resident += strata_weight(sample) * resident;
        sums.absent += sample->fate == SAMPLE_UNJUDGED
                           ? strata_weight(sample) * ((double)sample->entry.size - resident)
                           : 0;
    }
    return sums;
}

/* The sites are given no more than is live in all. */
static void enter_live(struct books *books, double live, double estimate) {
    double scale = estimate > live ? live / estimate : 1;
    books_add(books, PART_HEAP_LIVE, live);
    FOR_EACH (sample, books->samples.blocks) {
        struct presence presence = presence_of(books, sample);
        double untouched = strata_weight(sample) * (double)presence.untouched;
        charges_add_row(&books->charges, CHARGE_HEAP, sample->row,
                        scale * strata_weight(sample) * presence.resident,
                        strata_is_estimate(sample));
        charges_add_row(&books->charges, CHARGE_UNTOUCHED, sample->row, untouched,
                        strata_is_estimate(sample));
        books_add(books, FIGURE_UNTOUCHED, untouched);
    }
}

bool sampled_account_divide(struct books *books, double bytes) {
    const struct still *still = books->still;
    bool is_counted = sampled_account_has_gauge(still, GAUGE_ALLOCATED);
    if (!is_counted && !still->has_library) {
        return false;
    }
    struct sums sums = add_up(books);
    double overhead = still->gauges.has[GAUGE_METADATA]
                          ? fmin(bytes, (double)still->gauges.bytes[GAUGE_METADATA])
                          : 0;
    double live =
        is_counted ? (double)still->gauges.bytes[GAUGE_ALLOCATED] - sums.absent : sums.resident;
    live = fmin(fmax(live, 0), bytes);
    overhead = fmin(overhead, bytes - live);
    enter_live(books, live, sums.resident);
    books_add(books, PART_HEAP_FREE, bytes - live - overhead);
    books_add(books, PART_HEAP_OVERHEAD, overhead);
    return true;
}

double sampled_account_take_live(struct books *books, double bytes) {
    double estimate = add_up(books).resident;
    if (estimate > 0) {
        enter_live(books, fmin(estimate, bytes), estimate);
    }
    return fmin(estimate, bytes);
}
