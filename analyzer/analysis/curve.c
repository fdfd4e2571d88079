#include "analysis/curve.h"

#include <math.h>

static void add_amount(struct amount *sum, struct amount part, double factor) {
    sum->bytes += factor * part.bytes;
    sum->samples += factor * part.samples;
    sum->sampling_variance += factor * part.sampling_variance;
    sum->chance_variance += factor * part.chance_variance;
}

static struct amount one_byte_of(const struct row *row) {
    double block = fmax(row->block_size, 1);
    double weight = block / row->probability;
    return (struct amount){1, 1 / weight, weight - block, block};
}

/* What one process's rows add up to. */
struct sums {
    size_t moment_count;
    struct curve_point *by_moment; /* first the changes at each moment, and then their totals */
    struct amount *by_dump;
};

static void add_notes(struct sums *sums, const struct row *row) {
    struct amount byte = one_byte_of(row);
    for (uint32_t i = 0; i < row->note_count; i++) {
        const struct note *note = &row->notes[i];
        if (note->index >= sums->moment_count) {
            continue;
        }
        if (note->kind == NOTE_STILL_LIVE) {
            add_amount(&sums->by_moment[note->index].kept, byte, (double)note->value);
        }
        if (note->kind == NOTE_STILL_LIVE || note->kind == NOTE_SINCE_FREED) {
            add_amount(&sums->by_moment[note->index].live, byte, (double)note->value);
        }
    }
}

/* A row of mappings or threads does not say how much it has had in all. This is the least that its
 * history shows to have gone again. */
static double seen_to_go(const struct row *row) {
    double bytes = 0;
    for (uint32_t i = 0; i < row->note_count; i++) {
        bytes += row->notes[i].kind == NOTE_SINCE_FREED ? fmax(0, (double)row->notes[i].value) : 0;
    }
    return bytes;
}

static void add_holding(struct curve *curve, struct sums *sums, const struct holding *holding) {
    const struct held_dump *dump = holding->dump;
    struct amount byte = one_byte_of(holding->row);
    double live = (double)holdings_live_in(dump, holding->row).value;
    add_amount(&sums->by_dump[dump->index], byte, live);
    if (dump->is_latest) {
        double allocated = holding->row->kind == SITE_HEAP
                               ? fmax((double)holding_value(holding, dump->allocated).value, live)
                               : live + seen_to_go(holding->row);
        add_amount(&curve->allocated, byte, allocated);
        add_amount(&curve->freed, byte, allocated - live);
        add_notes(sums, holding->row);
    }
}

static struct curve curve_of_process(const struct timeline *timeline,
                                     const struct holding *const *holdings, size_t count) {
    const struct series *series = &timeline->series;
    bool is_heap = count == 0 || holdings[0]->row->kind == SITE_HEAP;
    struct curve curve = {
        .exited = timeline->exited,
        .busy_until = is_heap ? timeline->busy_until : timeline->mapped_busy_until,
        .previous_dump = series->count > 1 ? series_seconds(series, series->count - 2) : 0};
    series_cover(&curve.span, series, 0, series_length(series));
    size_t moment_count = timeline->moments.count;
    struct sums sums = {moment_count, NEW(struct curve_point, moment_count),
                        NEW(struct amount, series->count)};
    for (size_t i = 0; i < count; i++) {
        add_holding(&curve, &sums, holdings[i]);
    }
    for (size_t i = 1; i < moment_count; i++) {
        add_amount(&sums.by_moment[i].live, sums.by_moment[i - 1].live, 1);
        add_amount(&sums.by_moment[i].kept, sums.by_moment[i - 1].kept, 1);
    }
    /* An earlier dump does not tell what was kept, so the moment before it stands in. */
    struct curve_point point = {0};
    VECTOR_RESERVE(curve.points, timeline->instants.count);
    FOR_EACH (instant, timeline->instants) {
        if (instant->moment != TIMELINE_NO_MOMENT) {
            point = sums.by_moment[instant->moment];
        } else {
            point.live = sums.by_dump[instant->dump];
            point.kept = instant->dump + 1 == series->count ? point.live : point.kept;
        }
        point.seconds = instant->seconds;
        /* A free that raced with the dump may be in one of a row's cells and not yet in the other.
         */
        point.live = point.live.bytes < point.kept.bytes ? point.kept : point.live;
        VECTOR_PUSH(curve.points, point);
    }
    free(sums.by_moment);
    free(sums.by_dump);
    return curve;
}

/* Adds a curve to one that lasts at least as long. */
static void add_curve(struct curve *sum, const struct curve *part) {
    double end = curve_last(sum)->seconds;
    double scale = end > 0 ? curve_last(part)->seconds / end : 1;
    FOR_EACH (point, sum->points) {
        struct curve_point more =
            point == curve_last(sum) ? *curve_last(part) : curve_at(part, point->seconds * scale);
        add_amount(&point->live, more.live, 1);
        add_amount(&point->kept, more.kept, 1);
    }
    add_amount(&sum->allocated, part->allocated, 1);
    add_amount(&sum->freed, part->freed, 1);
    sum->exited |= part->exited;
    sum->busy_until = scale > 0 ? fmax(sum->busy_until, part->busy_until / scale) : sum->busy_until;
    series_join_spans(&sum->span, part->span);
}

struct curve curve_of_nothing(const struct timeline *timeline) {
    return curve_of_process(timeline, NULL, 0);
}

void curve_add_to_pool(struct pool *pool, const holding_set *set) {
    struct curve part = curve_of_process(set->items[0]->dump->timeline, set->items, set->count);
    for (size_t i = 0; i < pool->curve_count; i++) {
        add_curve(&pool->curves[i], &part);
    }
    free(part.points.items);
}

static struct curve curve_of_rows(const holding_set *set, size_t first) {
    return curve_of_process(set->items[first]->dump->timeline, set->items + first,
                            holdings_count_of_part(set, first));
}

/* A curve at other times than the sum's is interpolated once more, which smooths it a little. */
static const struct curve *curve_of_pool(const struct pool *pool, const struct timeline *wanted) {
    size_t index = pool->curve_count - 1;
    while (index > 0 && pool->timelines[index] != wanted) {
        index--;
    }
    return &pool->curves[index];
}

double curve_longest_life(const holding_set *set, size_t *index) {
    double longest = -INFINITY;
    for (size_t i = 0; i < set->count; i += holdings_count_of_part(set, i)) {
        /* Wherever a pool is, so are the rows of the process that gave it its times. */
        const struct timeline *timeline = set->items[i]->dump->timeline;
        if (timeline && series_length(&timeline->series) > longest) {
            longest = series_length(&timeline->series);
            *index = i;
        }
    }
    return longest;
}

struct curve curve_of_holdings(const holding_set *set) {
    size_t longest = 0;
    double longest_life = curve_longest_life(set, &longest);
    struct curve sum = curve_of_rows(set, longest);
    for (size_t first = 0; first < set->count; first += holdings_count_of_part(set, first)) {
        const struct pool *pool = set->items[first]->pool;
        if (pool) {
            add_curve(&sum, curve_of_pool(pool, set->items[longest]->dump->timeline));
        } else if (first != longest) {
            struct curve part = curve_of_rows(set, first);
            add_curve(&sum, &part);
            free(part.points.items);
        }
    }
    sum.calendar_seconds = fmax(sum.span.to - sum.span.from, longest_life);
    return sum;
}

const struct curve_point *curve_peak(const struct curve *curve) {
    const struct curve_point *peak = curve_last(curve);
    FOR_EACH (point, curve->points) {
        peak = point->live.bytes > peak->live.bytes ? point : peak;
    }
    return peak;
}

size_t curve_index_at(const struct curve *curve, double seconds) {
    size_t low = 0;
    for (size_t high = curve->points.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (curve->points.items[middle].seconds <= seconds) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

struct curve_point curve_at(const struct curve *curve, double seconds) {
    const struct curve_point *before = &curve->points.items[curve_index_at(curve, seconds)];
    struct curve_point point = *before;
    if (before != curve_last(curve) && seconds > before->seconds) {
        const struct curve_point *after = before + 1;
        double share = (seconds - before->seconds) / (after->seconds - before->seconds);
        add_amount(&point.live, before->live, -share);
        add_amount(&point.live, after->live, share);
        add_amount(&point.kept, before->kept, -share);
        add_amount(&point.kept, after->kept, share);
    }
    point.seconds = seconds;
    return point;
}

/* A block that is live at both points adds no noise to their difference. Those that were freed in
 * between add to it twice: as they go, and as others take their place. They are among those that
 * were live at the first point and not kept, and among all freed blocks but those that were still
 * live at the second. */
double curve_deviation(const struct curve *curve, size_t earlier, size_t later,
                       double largest_fall) {
    const struct curve_point *first = &curve->points.items[earlier];
    const struct curve_point *second = &curve->points.items[later];
    struct amount not_kept = first->live;
    add_amount(&not_kept, first->kept, -1);
    struct amount freed_before = curve->freed;
    add_amount(&freed_before, second->live, -1);
    add_amount(&freed_before, second->kept, 1);
    double sampling = fmax(0, fmin(not_kept.sampling_variance, freed_before.sampling_variance));
    double chance = fmax(0, fmin(not_kept.chance_variance, freed_before.chance_variance));
    return sqrt(fabs(second->live.sampling_variance - first->live.sampling_variance) +
                2 * sampling + fmin(2 * chance, largest_fall * largest_fall));
}

double curve_kept_above(const struct curve_point *earlier, const struct curve_point *later) {
    double variance = later->kept.sampling_variance + earlier->live.sampling_variance -
                      2 * earlier->kept.sampling_variance + earlier->live.chance_variance -
                      earlier->kept.chance_variance;
    return (later->kept.bytes - earlier->live.bytes) / sqrt(fmax(variance, 1));
}
