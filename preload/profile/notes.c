#include "profile/notes.h"

#include "profile/schema.h"

/* Fewer changes of size than this show no pattern. */
#define FEWEST_SIZE_CHANGES 8

/* These are changes by the index of the moment. Most sites have only a few, so a bit for each says
 * which are set, and the rest need not be cleared or searched. */
struct changes {
    uint64_t is_set[BINS_KEPT / 64 + 1];
    uint64_t bytes[BINS_KEPT + 1];
};

static void add_change(struct changes *changes, uint32_t index, uint64_t bytes) {
    uint64_t *word = &changes->is_set[index / 64];
    uint64_t bit = UINT64_C(1) << index % 64;
    changes->bytes[index] = (*word & bit ? changes->bytes[index] : 0) + bytes;
    *word |= bit;
}

/* Turns the changes into notes and clears them. Returns the end of the notes. */
static struct note *take_changes(struct changes *changes, enum note_kind kind,
                                 uint32_t moment_count, struct note *next) {
    for (uint32_t word = 0; word < COUNT_OF(changes->is_set); word++) {
        for (uint64_t *bits = &changes->is_set[word]; *bits != 0; *bits &= *bits - 1) {
            uint32_t index = 64 * word + (uint32_t)__builtin_ctzll(*bits);
            if (index < moment_count && changes->bytes[index] != 0) {
                *next++ = (struct note){kind, index, (int64_t)changes->bytes[index]};
            }
        }
    }
    return next;
}

uint32_t notes_of_site(const struct listed_site *site, const struct moments *moments,
                       struct note *notes) {
    if (site_kind_is_uncounted(site->reading.kind)) {
        return 0;
    }
    struct changes changes;
    memset(changes.is_set, 0, sizeof changes.is_set);
    for (const struct snapshot_cohort *cohort = site->cohorts; cohort; cohort = cohort->next) {
        add_change(&changes, cohort->key.moment, cohort->bytes);
    }
    struct note *next = take_changes(&changes, NOTE_STILL_LIVE, moments->count, notes);

    for (const struct listed_cell *cell = site->cells; cell; cell = cell->next) {
        uint32_t first;
        uint32_t end = moments_of_bin(moments, cell->bin, &first);
        add_change(&changes, first, (uint64_t)cell->bytes);
        add_change(&changes, end, -(uint64_t)cell->bytes);
    }
    next = take_changes(&changes, NOTE_SINCE_FREED, moments->count, next);

    const struct site_reading *reading = &site->reading;
    if (site->lacks_history) {
        *next++ = (struct note){NOTE_HISTORY_LOST, 0, 1};
    }
    if (reading->size_rises + reading->size_falls >= FEWEST_SIZE_CHANGES) {
        *next++ = (struct note){NOTE_SIZE_RISES, reading->size_falls, reading->size_rises};
    }
    if (reading->kind != SITE_HEAP && reading->values.live_objects > 0) {
        *next++ = (struct note){NOTE_PIECES, 0, (int64_t)reading->values.live_objects};
    }
    return (uint32_t)(next - notes);
}
