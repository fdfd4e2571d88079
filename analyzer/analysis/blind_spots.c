#include "analysis/blind_spots.h"

#include "analysis/estimate.h"

/* Code, stacks and the allocator's spare room often take as much again as the heap, and some tens
 * of MiB in any case. */
#define USUAL_RESIDENT_FACTOR 2
#define USUAL_RESIDENT_EXCESS (64 << 20)

static int64_t live_before_filters(const struct profile *profile) {
    int index = profile_find_type(profile, sample_type_name(SAMPLE_INUSE_SPACE));
    int64_t sum = 0;
    for (size_t i = 0; index >= 0 && i < profile->samples.count; i++) {
        sum = SUM(sum, profile->values.items[i * profile->types.count + (size_t)index]);
    }
    return sum;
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

void blind_spots_add(struct blind_spots *spots, const struct view *view) {
    int64_t live = live_before_filters(view->profile);
    int64_t resident = profile_number_fact(view->profile, FACT_RESIDENT);
    spots->is_damaged |= has_losses(view->profile);
    /* Workers share most of their pages, so only the largest process is named. */
    if (live >= 0 && resident > spots->resident_bytes &&
        (double)resident > USUAL_RESIDENT_FACTOR * (double)live + USUAL_RESIDENT_EXCESS) {
        spots->resident_bytes = resident;
        spots->heap_bytes = live;
    }
    struct estimate shown = {0};
    estimate_add_view(&shown, view, sample_type_name(SAMPLE_INUSE_SPACE));
    spots->filtered_bytes = SUM(spots->filtered_bytes, SUM(live, -(uint64_t)shown.value));
}
