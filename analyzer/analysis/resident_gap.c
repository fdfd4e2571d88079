#include "analysis/resident_gap.h"

#include "model/account.h"

#include <math.h>

/* The allocator's overhead and spare room often take as much again as the heap, and a process has
 * some tens of MiB besides. The same margins hold for a heap that is not resident. */
#define USUAL_FACTOR 2
#define USUAL_EXCESS (64 << 20)
/* The code of a large program, such as a compiler, takes up to this much. */
#define USUAL_CODE (128 << 20)
/* The live bytes are taken to be within this many standard deviations of their estimate. */
#define SURENESS 3.5
/* What a process has freed in this last part of its life may be its shutdown, after which nobody
 * expects the allocator to have given the pages back. */
#define SHUTDOWN (1.0 / 3)

/* A trend is over this last part of the run at least, */
#define TREND_SPAN 0.25
/* and growth must show in this last part too. */
#define LATELY 0.08
/* A change of less than this share is none. */
#define LEVEL 0.02

struct totals {
    double live, mapped;
    double *changes; /* of the live heap, at each moment */
};

static void add_changes(struct totals *totals, const struct profile *profile,
                        const struct sample *sample) {
    for (uint32_t i = 0; i < sample->note_count; i++) {
        const struct note *note = &profile->notes.items[sample->first_note + i];
        if (note->index < profile->moments.count &&
            (note->kind == NOTE_STILL_LIVE || note->kind == NOTE_SINCE_FREED)) {
            totals->changes[note->index] += (double)note->value;
        }
    }
}

static struct totals add_up(const struct profile *profile) {
    struct totals totals = {.changes = NEW(double, profile->moments.count)};
    int live = profile_find_type(profile, sample_type_name(SAMPLE_INUSE_SPACE));
    int mapped = profile_find_type(profile, SAMPLE_MAPPED_SPACE);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const int64_t *values = profile->values.items + i * profile->types.count;
        totals.live += live >= 0 ? (double)values[live] : 0;
        totals.mapped += mapped >= 0 ? (double)values[mapped] : 0;
        if (mapped < 0 || profile_kind_of_sample(profile, sample) == SITE_HEAP) {
            add_changes(&totals, profile, sample);
        }
    }
    return totals;
}

struct range {
    double least, most;
};

/* Returns what the live heap has been from the last moment before this time up to the dump. */
static struct range live_since(const struct profile *profile, const struct totals *totals,
                               double milliseconds) {
    struct range range = {totals->live, totals->live};
    double live = 0;
    for (size_t i = 0; i < profile->moments.count; i++) {
        live += totals->changes[i];
        if (profile->moments.items[i] >= 0 &&
            (i + 1 == profile->moments.count ||
             (double)profile->moments.items[i + 1] > milliseconds)) {
            range = (struct range){fmin(range.least, live), fmax(range.most, live)};
        }
    }
    return range;
}

/* Returns what the live heap can have been when the resident set was read. */
static struct range live_range(const struct profile *profile, const struct totals *totals,
                               double milliseconds) {
    double uptime = (double)profile_number_fact(profile, FACT_UPTIME);
    struct range range = {totals->live, totals->live};
    if (milliseconds < uptime) {
        range = live_since(profile, totals, milliseconds);
    }
    if (profile_was_dumped_for(profile, DUMP_EXIT)) {
        range.most = fmax(range.most, live_since(profile, totals, (1 - SHUTDOWN) * uptime).most);
    }
    /* A sum of samples has a variance of at most the rate times the true bytes. */
    double noise =
        profile_rate(profile) > 1 ? SURENESS * SURENESS * (double)profile_rate(profile) : 0;
    return (struct range){range.least - sqrt(noise * fmax(range.least, 0)),
                          range.most + sqrt(noise * fmax(range.most, 0)) + noise};
}

static enum resident_figure largest_part(const struct resident_gap *gap, double explained) {
    const struct resident_reading *reading = &gap->reading;
    if (!resident_knows(reading, RESIDENT_ANONYMOUS) || !resident_knows(reading, RESIDENT_FILE) ||
        !resident_knows(reading, RESIDENT_SHARED)) {
        return RESIDENT_TOTAL;
    }
    double anonymous = (double)reading->bytes[RESIDENT_ANONYMOUS] +
                       (double)reading->bytes[RESIDENT_SWAP] - explained;
    double file = (double)reading->bytes[RESIDENT_FILE];
    double shared = (double)reading->bytes[RESIDENT_SHARED];
    return anonymous >= fmax(file, shared) ? RESIDENT_ANONYMOUS
           : file >= shared                ? RESIDENT_FILE
                                           : RESIDENT_SHARED;
}

static void measure_gap(struct resident_gap *gap, const struct profile *profile) {
    struct totals totals = add_up(profile);
    struct range live = live_range(profile, &totals, (double)gap->reading.time);
    free(totals.changes);
    gap->live_bytes = totals.live;
    gap->mapped_bytes = totals.mapped;
    const uint64_t *bytes = gap->reading.bytes;
    double held = (double)bytes[RESIDENT_TOTAL] + (double)bytes[RESIDENT_SWAP];
    double file = (double)bytes[RESIDENT_FILE];
    /* Mappings and stacks explain nothing, since nothing says how much of them is resident. */
    double explained =
        fmin(file, USUAL_CODE) + fmax(0, (double)profile_number_fact(profile, FACT_PROFILER_BYTES));
    gap->earlier_bytes = fmax(0, (double)profile_number_fact(profile, FACT_EARLIER_ANONYMOUS));
    explained += gap->earlier_bytes;
    if (totals.live < 0) {
        return;
    }
    if (held > USUAL_FACTOR * live.most + explained + USUAL_EXCESS) {
        gap->direction = GAP_MORE_RESIDENT;
        gap->bytes = held - totals.live - gap->earlier_bytes;
        gap->part = largest_part(gap, totals.live + gap->earlier_bytes);
    } else if (live.least > USUAL_FACTOR * held + USUAL_EXCESS) {
        gap->direction = GAP_LESS_RESIDENT;
        gap->bytes = totals.live - held;
    }
}

static double held_at(const struct resident_point *point) {
    return point->resident + point->swapped;
}

/* Returns the last point at or before this share of the run, or NULL. */
static const struct resident_point *point_before(const resident_points *history, double share) {
    const struct resident_point *found = NULL;
    const struct resident_point *last = &history->items[history->count - 1];
    for (const struct resident_point *point = history->items;
         point < last && point->seconds <= share * last->seconds; point++) {
        found = point;
    }
    return found;
}

static void find_trend(struct resident_gap *gap) {
    const struct resident_point *last = &gap->history.items[gap->history.count - 1];
    const struct resident_point *from = point_before(&gap->history, 1 - TREND_SPAN);
    if (!from) {
        return;
    }
    double least = LEVEL * held_at(last);
    const struct resident_point *level = last;
    while (level > gap->history.items && fabs(held_at(level - 1) - held_at(last)) < least) {
        level--;
    }
    const struct resident_point *lately = point_before(&gap->history, 1 - LATELY);
    double rise = held_at(last) - held_at(from);
    double late_rise = held_at(last) - held_at(lately);
    /* One step is no trend, so each of the two stretches must have a fair part of the rise. */
    bool goes_on = rise >= least && late_rise >= rise / 8 && rise - late_rise >= rise / 8;
    FOR_EACH (point, gap->history) {
        goes_on &= held_at(point) < held_at(last) + least;
    }
    gap->trend = level <= from ? TREND_LEVEL : goes_on ? TREND_GROWING : TREND_CHANGED;
    from = level < from ? level : from;
    gap->trend_bytes = held_at(last) - held_at(from);
    gap->trend_seconds = last->seconds - from->seconds;
}

static bool is_wider(const struct resident_gap *one, const struct resident_gap *other) {
    /* Memory that is taken matters more than memory that is not. */
    if ((one->direction == GAP_MORE_RESIDENT) != (other->direction == GAP_MORE_RESIDENT)) {
        return one->direction == GAP_MORE_RESIDENT;
    }
    return one->bytes != other->bytes
               ? one->bytes > other->bytes
               : one->reading.bytes[RESIDENT_TOTAL] > other->reading.bytes[RESIDENT_TOTAL];
}

void resident_gap_add(struct resident_gap *widest, const struct series *process) {
    const struct profile *profile = series_latest(process)->profile;
    struct resident_gap gap = {.reading = profile_resident(profile),
                               .pid = series_facts(process)->pid,
                               .has_ended = series_facts(process)->has_ended};
    if (gap.reading.known == 0) {
        return;
    }
    gap.is_one_of_many = widest->is_one_of_many = widest->reading.known != 0;
    /* A difference between two scrapes has the facts of the later one, but not its heap. */
    if (profile->header.duration == 0) {
        measure_gap(&gap, profile);
    }
    if (is_wider(&gap, widest)) {
        gap.history = resident_history_of_series(process);
        find_trend(&gap);
        gap.account_file =
            account_read(&(struct account){0}, profile) ? series_facts(process)->title : NULL;
        resident_gap_free(widest);
        *widest = gap;
    }
}

void resident_gap_free(struct resident_gap *gap) {
    free(gap->history.items);
}
