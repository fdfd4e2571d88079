#include "cpu/time_tally.h"

#include <string.h>

struct row_key {
    struct tally_labels labels;
    uint64_t frames[FRAME_MAX_DEPTH + 2];
};

static size_t size_of_key(uint32_t depth) {
    return offsetof(struct row_key, frames) + depth * sizeof(uint64_t);
}

static size_t row_of(struct time_tally *tally, const struct row_key *key, uint32_t depth) {
    uint32_t number = keyed_add(&tally->row_keys, key, size_of_key(depth));
    if (number == tally->rows.count) {
        const char *copy = keyed_find_copy(&tally->row_keys, key, size_of_key(depth));
        VECTOR_PUSH(tally->rows, {key->labels, (const void *)(copy + size_of_key(0)), depth});
    }
    return number;
}

/* Returns the depth. */
static uint32_t fill_key(struct row_key *key, struct tally_labels labels, uint64_t innermost,
                         const struct walk *walk) {
    key->labels = labels;
    key->frames[0] = innermost;
    uint32_t depth = innermost != 0;
    memcpy(key->frames + depth, walk->frames, walk->depth * sizeof *key->frames);
    depth += walk->depth;
    if (walk->end < WALK_LIKELY_WHOLE) {
        key->frames[depth++] = walk->end == WALK_CUT ? FRAME_TRUNCATED : FRAME_INCOMPLETE;
    }
    return depth;
}

size_t time_tally_row_of_walk(struct time_tally *tally, struct tally_labels labels,
                              uint64_t innermost, const struct walk *walk) {
    struct row_key key;
    return row_of(tally, &key, fill_key(&key, labels, innermost, walk));
}

size_t time_tally_row_of_marker(struct time_tally *tally, struct tally_labels labels,
                                uint64_t marker) {
    return row_of(tally, &(struct row_key){labels, {marker}}, 1);
}

bool time_tally_has_walk(const struct time_tally *tally, struct tally_labels labels,
                         const struct walk *walk) {
    struct row_key key;
    return keyed_find(&tally->row_keys, &key, size_of_key(fill_key(&key, labels, 0, walk))) !=
           KEYED_ABSENT;
}

void time_tally_count(struct time_tally *tally, size_t row, double amount) {
    tally->rows.items[row].samples++;
    tally->rows.items[row].amount += amount;
}

struct tally_pool *time_tally_pool(struct time_tally *tally, const char *thread) {
    uint32_t number = keyed_add(&tally->pool_keys, &thread, sizeof thread);
    if (number == tally->pools.count) {
        VECTOR_PUSH(tally->pools, {thread});
    }
    return &tally->pools.items[number];
}

int64_t time_tally_samples(const struct time_tally *tally, uint64_t marker) {
    int64_t samples = 0;
    FOR_EACH (row, tally->rows) {
        uint64_t last = row->frames[row->depth - 1];
        bool has_stack = last != FRAME_KERNEL && last != FRAME_UNSAMPLED;
        samples += (marker ? last == marker : has_stack) ? row->samples : 0;
    }
    return samples;
}

double time_tally_total(const struct time_tally *tally) {
    double total = 0;
    FOR_EACH (row, tally->rows) {
        total += row->amount;
    }
    return total;
}

void time_tally_free(struct time_tally *tally) {
    free(tally->rows.items);
    free(tally->pools.items);
    keyed_free(&tally->row_keys);
    keyed_free(&tally->pool_keys);
}
