/* A plain list of the lives of blocks, and a check that a ledger's history agrees with it. */
#ifndef HISTORY_MODEL_H
#define HISTORY_MODEL_H

#include "profile/notes.h"
#include "profile/schema.h"
#include "sample_ledger.h"
#include "unit.h"

#define NEVER UINT64_MAX

/* The times are in nanoseconds since the process began. */
struct life {
    uint64_t born, freed, bytes;
    uint32_t stack;
};

static inline bool begin_life(struct ledger *ledger, uint64_t key, const struct life *life,
                              uint32_t lane) {
    ledger_ref site = site_in_lane(ledger, life->stack, 4, lane);
    return ledger_add_block(
        ledger, &(struct ledger_block){key, life->bytes, life->born, site, 1, life->bytes});
}

static inline bool end_life(struct ledger *ledger, uint64_t key, struct life *life, uint64_t now) {
    struct ledger_block block;
    bool found = ledger_take_block(ledger, key, &block);
    if (found) {
        ledger_count_free(ledger, &block, life->freed = now);
    }
    return found;
}

/* Adds a site's live bytes at each moment to `live`. Returns false if its history is lost. */
static inline bool add_curve(const struct listed_site *site, const struct moments *moments,
                             uint64_t *live) {
    struct note notes[NOTES_MOST];
    bool whole = true;
    for (uint32_t i = notes_of_site(site, moments, notes); i-- > 0;) {
        whole &= notes[i].kind != NOTE_HISTORY_LOST;
        bool is_change = notes[i].kind == NOTE_STILL_LIVE || notes[i].kind == NOTE_SINCE_FREED;
        for (uint32_t moment = notes[i].index; is_change && moment < moments->count; moment++) {
            live[moment] += (uint64_t)notes[i].value;
        }
    }
    return whole;
}

static inline void check_curve(const uint64_t *live, const struct moments *moments, uint32_t stack,
                               const struct life *lives, size_t count) {
    uint64_t expected[BINS_KEPT] = {0};
    for (const struct life *life = lives; life < lives + count; life++) {
        for (uint32_t i = 0; life->stack == stack && i < moments->count; i++) {
            uint64_t time = (uint64_t)moments->times[i] * CLOCK_MILLISECOND;
            expected[i] += life->born < time && time <= life->freed ? life->bytes : 0;
        }
    }
    for (uint32_t i = 0; i < moments->count; i++) {
        if (moments->times[i] >= 0) {
            assert_int_equal(live[i], expected[i]);
        }
    }
}

static inline uint32_t stack_in(const struct snapshot *snapshot) {
    const struct listed_stack *stack = &snapshot->sites->stack;
    return (uint32_t)frame_address(
        snapshot->numbered_frames[stack->frames[stack->depth - 1]]->frame);
}

struct histories {
    uint32_t exact, lost; /* numbers of sites */
    uint32_t moments;     /* those that have not expired */
};

/* Each site's history must be exact, or be marked as lost. */
static inline struct histories check_histories(const struct ledger *ledger, uint64_t now,
                                               const struct life *lives, size_t count) {
    struct arena arena = {0};
    struct snapshot snapshot;
    assert_int_equal(snapshot_take(&snapshot, ledger, now, &arena), 0);
    struct histories found = {0};
    for (const struct listed_site *site; (site = site_list_take(snapshot.sites));) {
        uint64_t live[BINS_KEPT] = {0};
        if (add_curve(site, &snapshot.moments, live)) {
            check_curve(live, &snapshot.moments, stack_in(&snapshot), lives, count);
            found.exact++;
        } else {
            found.lost++;
        }
    }
    for (uint32_t i = 0; i < snapshot.moments.count; i++) {
        found.moments += snapshot.moments.times[i] >= 0;
    }
    arena_release(&arena);
    return found;
}

#endif
