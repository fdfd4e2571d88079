#include "analysis/level.h"

#include "analysis/growth.h"
#include "support/format.h"

#include <math.h>

/* A site is bounded only if it has been level for this last part of the run, */
#define LEVEL_SPAN 0.25
/* and for this many times as long as it ever paused while it rose, */
#define LEVEL_IN_GAPS 1.5
/* and shows no growth even at this weaker level of sureness. */
#define SUSPECTED 2.0
/* That level is higher where many spans are tried, or every tenth full cache would be in doubt. */
#define SUSPECTED_IN_SOME_SPAN 2.9
/* The points catch each swing at another phase, so this share of a swing is noise. */
#define PHASE_NOISE 0.25
/* A site that has freed this many samples would show it if it kept even a tenth of them. */
#define PLENTY_FREED 40
/* Blocks that were born in this last share of the run may be work in progress. */
#define IN_PROGRESS 0.1
/* What was allocated in this first share of the run is start-up's. */
#define START_UP 0.02
/* Large blocks are nearly always sampled. An estimate with no more error than this share is good
 * enough to judge, however few its samples are. */
#define NEARLY_EXACT 0.03

static double noise(const struct outline *outline, size_t earlier, size_t later) {
    return SUSPECTED * outline_deviation(outline, earlier, later) +
           PHASE_NOISE * outline->largest_fall;
}

/* A sampled block that is still live is no noise, however few there are. So if a site never falls,
 * each of its rises is real. */
static bool has_risen(const struct outline *outline, double rise, size_t earlier, size_t later) {
    return rise > 1 && (outline->largest_fall == 0 || rise > noise(outline, earlier, later));
}

/* Returns the index of the first point from which on the floor did not really rise. */
static size_t level_from(const struct outline *outline) {
    size_t late = outline_index(outline, 1 - LEVEL_SPAN / 2);
    size_t first = 0;
    while (first < late &&
           has_risen(outline, outline->floors[late] - outline->floors[first], first, late) &&
           outline->floors[late] >
               outline_live(outline, outline_peak(outline, 0, first)) - outline->largest_fall / 2) {
        first++;
    }
    return first;
}

/* Compares the means of the first and the last third of what seems level. Less noise is allowed if
 * the curve has climbed since the warm-up. */
static double drift_upwards(const struct outline *outline, size_t first) {
    double start =
        fmax(outline_seconds(outline, first) / outline_length(outline), TIMELINE_WARM_UP);
    size_t early = outline_index(outline, start + (1 - start) / 3);
    size_t late = outline_index(outline, 1 - (1 - start) / 3);
    first = outline_index(outline, start);
    double rise = outline_mean(outline, late, outline->end) - outline_mean(outline, first, early);
    double allowed = noise(outline, early, late) * (start > TIMELINE_WARM_UP ? 1.0 / 3 : 1);
    return rise > 1 && rise > allowed ? rise : 0;
}

/* After a climb, a noisy curve can seem level for a while. It has to be level for long enough that
 * the climb would have shown, had it gone on. */
static bool may_still_climb(const struct outline *outline, size_t level) {
    double climbed = outline->floors[level] - outline->floors[outline->warm];
    double seconds = outline_seconds(outline, level) - outline_seconds(outline, outline->warm);
    double level_seconds = outline_length(outline) - outline_seconds(outline, level);
    double expected = climbed * level_seconds / seconds;
    double seen = outline_live(outline, outline->end) - outline_live(outline, level);
    return level_seconds <
               LEVEL_IN_GAPS * outline_climb(outline, outline->warm, level).longest_gap ||
           (outline->largest_fall > 0 && climbed > noise(outline, outline->warm, level) &&
            expected - seen < SUSPECTED * outline_deviation(outline, level, outline->end));
}

/* Returns by how much the blocks that were kept from well before the end exceed all that was live
 * at a trough of the level stretch, if that is more than noise. */
static double rise_beneath_swings(const struct outline *outline, size_t level) {
    size_t late = outline_index(outline, 1 - LEVEL_SPAN);
    size_t first = level > outline->warm ? level : outline->warm;
    size_t trough = outline_trough(outline, first, late);
    size_t middle = outline_index(outline, 0.5);
    const struct curve_point *points = outline->curve->points.items;
    bool is_gradual = outline_kept(outline, first) < outline_kept(outline, middle) &&
                      outline_kept(outline, middle) < outline_kept(outline, late);
    return is_gradual && curve_kept_above(&points[trough], &points[late]) > SUSPECTED
               ? outline_kept(outline, late) - outline_live(outline, trough)
               : 0;
}

static struct judgement doubt_rise(const struct outline *outline, double bytes, size_t from,
                                   const char *what_would_tell) {
    const struct amount *last = &outline->curve->points.items[outline->end].live;
    const char *rise = temp_format("rose by %s in the last %s", format_bytes(bytes),
                                   outline_time_since(outline, from));
    double samples = bytes * last->samples / fmax(last->bytes, 1);
    if (last->sampling_variance > last->chance_variance && samples < 2 * JUDGEMENT_FEWEST_SAMPLES) {
        return judgement_of_too_few(temp_format("%s, which is ", rise), bytes, samples);
    }
    return judgement_of(VERDICT_UNCLEAR, temp_format("%s%s", rise, what_would_tell));
}

static struct judgement say_bounded(const struct outline *outline, size_t level) {
    double length = outline_length(outline);
    double peak = outline_live(outline, outline_peak(outline, outline->warm, outline->end));
    size_t late = outline_index(outline, 1 - LEVEL_SPAN);
    bool from_start = outline_seconds(outline, level) <= TIMELINE_WARM_UP * length;
    const char *when = from_start
                           ? "since start-up"
                           : temp_format("in the last %s", outline_time_since(outline, level));
    bool turns_over = outline_kept(outline, late) + 1 < outline_live(outline, outline->end);
    if (outline->largest_fall == 0 && !turns_over) {
        return judgement_of(VERDICT_BOUNDED,
                            level == 0 || outline_seconds(outline, level) <= START_UP * length
                                ? "allocated at start-up"
                                : temp_format("filled in the first %s, and level since",
                                              format_duration(outline_seconds(outline, level))));
    }
    const char *how = turns_over ? "turns over" : "has shrunk";
    return judgement_of(VERDICT_BOUNDED, temp_format("%s: no real rise %s, and at most %s", how,
                                                     when, format_bytes(peak)));
}

static struct judgement judge_level(const struct outline *outline) {
    static const char later_dump[] = "; a later dump would tell if that goes on";
    size_t end = outline->end;
    size_t late = outline_index(outline, 1 - LEVEL_SPAN);
    size_t level = level_from(outline);
    double live = outline_live(outline, end);
    enum growth_kind kind = growth_find(outline, GROWTH_SURE).kind;
    if (kind == GROWTH_FEW_STEPS) {
        return judgement_of(VERDICT_UNCLEAR,
                            "a buffer that has been enlarged; a later dump would show if it stops");
    }
    size_t peak = outline_peak(outline, outline->warm < late ? outline->warm : late, late);
    double above_peak = live - outline_live(outline, peak);
    if (level > late || has_risen(outline, above_peak, late, end)) {
        size_t from = late;
        while (from < end && outline->floors[from + 1] <= outline->floors[late]) {
            from++;
        }
        return doubt_rise(
            outline, live - outline->floors[late], from,
            kind == GROWTH_SLOWING
                ? ", ever more slowly, as a cache does that fills; a later dump would tell"
            : kind == GROWTH_STOPPED ? " and then paused; a later dump would tell"
                                     : later_dump);
    }
    struct growth suspected = growth_find(outline, SUSPECTED_IN_SOME_SPAN);
    if (growth_goes_on(&suspected)) {
        return doubt_rise(outline, suspected.bytes, suspected.began, later_dump);
    }
    if (level > outline->warm && may_still_climb(outline, level)) {
        return doubt_rise(outline, outline->floors[end] - outline->floors[outline->warm],
                          outline->warm, ", with pauses; a later dump would tell");
    }
    double drift = outline->largest_fall > 0
                       ? fmax(drift_upwards(outline, level), rise_beneath_swings(outline, level))
                       : 0;
    return drift > 0 ? doubt_rise(outline, drift, level,
                                  ", while its blocks come and go; a later dump would tell")
                     : say_bounded(outline, level);
}

/* A site that holds few samples is bounded all the same if it has freed many and kept none. */
static bool frees_everything(const struct outline *outline) {
    size_t late = outline_index(outline, 1 - LEVEL_SPAN);
    size_t recent = outline_index(outline, 1 - IN_PROGRESS);
    double earlier_peak = outline_live(outline, outline_peak(outline, 0, late));
    return outline->curve->freed.samples >= PLENTY_FREED && outline_kept(outline, recent) < 1 &&
           (outline_live(outline, outline->end) <= earlier_peak ||
            outline_kept(outline, outline->end - (outline->end > 0)) < 1);
}

struct judgement level_judge(const struct curve *curve) {
    struct judgement judgement;
    struct outline outline = outline_of_curve(curve, curve->points.count - 1);
    const struct amount *live = &curve_last(curve)->live;
    bool is_rough = round(curve_peak(curve)->live.samples) < JUDGEMENT_FEWEST_SAMPLES &&
                    sqrt(live->sampling_variance) > NEARLY_EXACT * live->bytes;
    if (live->bytes < 1) {
        judgement = judgement_of(VERDICT_BOUNDED, "has freed all that it allocated");
    } else if (!is_rough) {
        judgement = judge_level(&outline);
    } else if (frees_everything(&outline)) {
        judgement = judgement_of(VERDICT_BOUNDED, "turns over: it frees what it allocates");
    } else {
        judgement = judgement_of_too_few("", live->bytes, live->samples);
    }
    free(outline.floors);
    return judgement;
}
