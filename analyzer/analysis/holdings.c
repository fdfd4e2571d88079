#include "analysis/holdings.h"

double holding_live_at(const struct holding *holding, double share) {
    if (share >= 1) {
        return (double)holdings_live_in(holding->dump, holding->row).value;
    }
    const struct timeline *timeline = holding->dump->timeline;
    double milliseconds = 1e3 * share * series_length(&timeline->series) + 0.01;
    double bytes = 0;
    for (uint32_t i = 0; i < holding->row->note_count; i++) {
        const struct note *note = &holding->row->notes[i];
        bool is_change = note->kind == NOTE_STILL_LIVE || note->kind == NOTE_SINCE_FREED;
        if (is_change && note->index < timeline->moments.count &&
            (double)timeline->moments.items[note->index] <= milliseconds) {
            bytes += (double)note->value;
        }
    }
    return bytes;
}

static struct holding_sums sums_of_row(const struct holding *holding) {
    const struct held_dump *dump = holding->dump;
    struct estimate live = holdings_live_in(dump, holding->row);
    struct holding_sums sums = {.lacks_history = !dump->timeline->has_history,
                                .ever_held = live.value > 0};
    if (dump->is_latest) {
        sums.live = live;
        /* Nobody unmaps memory or joins every thread just to exit. */
        bool is_heap = holding->row->kind == SITE_HEAP;
        sums.never_freed = is_heap && dump->timeline->exited ? live.value : 0;
        sums.pieces = is_heap ? 0 : view_pieces(holding->row);
    }
    for (uint32_t i = 0; i < holding->row->note_count; i++) {
        sums.lacks_history |= holding->row->notes[i].kind == NOTE_HISTORY_LOST;
        sums.ever_held |= holding->row->notes[i].kind == NOTE_SINCE_FREED;
    }
    return sums;
}

size_t holdings_count_of_part(const holding_set *set, size_t first) {
    size_t end = first + 1;
    while (!set->items[first]->pool && end < set->count &&
           set->items[end]->dump->timeline == set->items[first]->dump->timeline) {
        end++;
    }
    return end - first;
}

void holdings_add_up(const holding_set *set, struct holding_sums *sums) {
    FOR_EACH (holding, *set) {
        struct holding_sums part =
            (*holding)->pool ? (*holding)->pool->sums : sums_of_row(*holding);
        estimate_add(&sums->live, &part.live);
        sums->never_freed = SUM(sums->never_freed, part.never_freed);
        sums->pieces = SUM(sums->pieces, part.pieces);
        sums->lacks_history |= part.lacks_history;
        sums->ever_held |= part.ever_held;
    }
}

void holdings_add_reach(const holding_set *set, struct reach *sum) {
    FOR_EACH (holding, *set) {
        if ((*holding)->reach) {
            reach_add(sum, (*holding)->reach);
        }
    }
}

void holdings_move(holding_set *set, holding_set *more) {
    FOR_EACH (holding, *more) {
        VECTOR_PUSH(*set, *holding);
    }
    free(more->items);
    *more = (holding_set){0};
}

static int by_address(const void *one, const void *other) {
    return COMPARE(*(const struct holding *const *)one, *(const struct holding *const *)other);
}

void holdings_sort(holding_set *set) {
    VECTOR_SORT(*set, by_address);
}
