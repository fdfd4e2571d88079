#include "analysis/blind_spots.h"

#include "analysis/estimate.h"

static int64_t filtered_out(const struct view *view, const char *type) {
    const struct profile *profile = view->profile;
    int index = profile_find_type(profile, type);
    int64_t sum = 0;
    for (size_t i = 0; index >= 0 && i < profile->samples.count; i++) {
        sum = SUM(sum, profile->values.items[i * profile->types.count + (size_t)index]);
    }
    struct estimate shown = {0};
    estimate_add_view(&shown, view, type);
    return SUM(sum, -(uint64_t)shown.value);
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
    spots->is_damaged |= has_losses(view->profile);
    spots->filtered_bytes =
        SUM(spots->filtered_bytes, filtered_out(view, sample_type_name(SAMPLE_INUSE_SPACE)));
    spots->filtered_mapped_bytes =
        SUM(spots->filtered_mapped_bytes, filtered_out(view, SAMPLE_MAPPED_SPACE));
}
