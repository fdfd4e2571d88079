#include "analysis/blind_spots.h"

#include "analysis/estimate.h"

#include <math.h>

static int64_t whole_total(const struct profile *profile, const char *type) {
    int index = profile_find_type(profile, type);
    int64_t sum = 0;
    for (size_t i = 0; index >= 0 && i < profile->samples.count; i++) {
        sum = SUM(sum, profile->values.items[i * profile->types.count + (size_t)index]);
    }
    return sum;
}

static int64_t filtered_out(const struct view *view, const char *type) {
    struct estimate shown = {0};
    estimate_add_view(&shown, view, type);
    return SUM(whole_total(view->profile, type), -(uint64_t)shown.value);
}

/* A dump that was lost takes nothing from the later ones. */
static bool has_losses(const struct profile *profile) {
    bool found = false;
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        const char *key = temp_format(FACT_LOSS_PREFIX "%s", LOSS_KINDS[kind].name);
        found |= kind != LEDGER_LOST_DUMPS && profile_number_fact(profile, key) > 0;
    }
    return found;
}

/* The frees of earlier blocks go unseen. But if there were none, the whole has grown by as much as
 * is live. */
static void add_attachment(struct blind_spots *spots, const struct profile *profile) {
    int64_t earlier = profile_number_fact(profile, FACT_EARLIER_HEAP);
    if (earlier < 0) {
        return;
    }
    double live = (double)whole_total(profile, sample_type_name(SAMPLE_INUSE_SPACE));
    double mapped = (double)whole_total(profile, SAMPLE_MAPPED_SPACE);
    spots->is_attached = true;
    spots->earlier_bytes = SUM(spots->earlier_bytes, earlier);
    spots->replacing_bytes += fmin(
        (double)earlier, fmax(0, live - (double)profile_number_fact(profile, FACT_HEAP_GROWTH)));
    spots->replacing_mapped_bytes +=
        fmax(0, mapped - (double)profile_number_fact(profile, FACT_MAPPED_GROWTH));
}

void blind_spots_add(struct blind_spots *spots, const struct view *view) {
    add_attachment(spots, view->profile);
    spots->is_damaged |= has_losses(view->profile);
    spots->filtered_bytes =
        SUM(spots->filtered_bytes, filtered_out(view, sample_type_name(SAMPLE_INUSE_SPACE)));
    spots->filtered_mapped_bytes =
        SUM(spots->filtered_mapped_bytes, filtered_out(view, SAMPLE_MAPPED_SPACE));
}
