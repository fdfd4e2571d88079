#include "analysis/verdict.h"

#include "analysis/growth.h"
#include "support/format.h"

#include <math.h>

/* A process that has allocated nothing lately shows nothing lately, so it is judged by its busy
 * time. If it has been idle for more than a third of its life, though, what looks like growth may
 * be the loading of a table. If it has been idle for nearly all of its life, that was start-up. */
#define BUSY_ENOUGH (2.0 / 3)
#define START_UP 0.15
/* A fall in this last part of an exited process's life is its shutdown. One may begin earlier if
 * nothing has been allocated since. */
#define SHUTDOWN 0.1
/* Growth that ends in a shutdown must have lasted this share of the run. Less is one last task. */
#define SHORTEST_UNTIL_SHUTDOWN 0.1
/* A site has been emptied if it has lost this share of its bytes. */
#define EMPTIED 0.1

/* A site is bounded only if it has been level for this last part of the run, */
#define LEVEL_SPAN 0.25
/* and for this many times as long as it ever paused while it rose, */
#define LEVEL_IN_GAPS 1.5
/* and shows no growth even at this weaker level of sureness. */
#define SUSPECTED 2.0
/* The points catch each swing at another phase, so this share of a swing is noise. */
#define PHASE_NOISE 0.25
/* A site that has freed this many samples would show it if it kept even a tenth of them. */
#define PLENTY_FREED 40

static const char *duration(double seconds) {
    return format_seconds(round(1e3 * fmax(seconds, 1e-3)) / 1e3);
}

static const char *since(const struct outline *outline, size_t index) {
    return duration(outline_length(outline) - outline_seconds(outline, index));
}

static bool is_emptied(const struct curve *curve, size_t index) {
    return curve_last(curve)->live.bytes < (1 - EMPTIED) * curve->points.items[index].live.bytes;
}

/* Returns the index of the first point by which the process had done all its allocating. */
static size_t end_of_work(const struct curve *curve) {
    size_t index = curve_index_at(curve, curve->busy_until + 1e-3);
    return index + (index + 1 < curve->points.count);
}

/* Returns the index of the last point before the site's shutdown, or of the last of all. */
static size_t before_shutdown(const struct curve *curve) {
    const struct curve_point *points = curve->points.items;
    size_t last = curve->points.count - 1;
    double earliest = fmin((1 - SHUTDOWN) * points[last].seconds, curve->busy_until);
    size_t top = last;
    for (size_t i = last; curve->exited && i-- > curve_index_at(curve, earliest);) {
        top = points[i].live.bytes > points[top].live.bytes ? i : top;
    }
    return is_emptied(curve, top) ? top : last;
}

static const char *describe_growth(const struct outline *outline, const struct growth *growth) {
    const char *when =
        outline_seconds(outline, growth->began) <= TIMELINE_WARM_UP / 2 * outline_length(outline)
            ? "since the start"
            : temp_format("in the last %s, from %s on", since(outline, growth->began),
                          duration(outline_seconds(outline, growth->began)));
    const char *how = growth->kind == GROWTH_IN_STEPS         ? ", in ever larger steps"
                      : growth->kind == GROWTH_BENEATH_SWINGS ? ", beneath blocks that come and go"
                                                              : "";
    return temp_format("grew by %s %s%s", format_bytes(growth->bytes), when, how);
}

/* Judges the curve up to this point, and returns false if it was not growing then. */
static bool grows_up_to(const struct curve *curve, size_t end, double sureness,
                        struct judgement *judgement) {
    struct outline outline = outline_of_curve(curve, end);
    struct growth growth = growth_find(&outline, sureness);
    if (growth_goes_on(&growth)) {
        double own_share = curve_last(curve)->seconds / curve->calendar_seconds;
        *judgement =
            (struct judgement){.verdict = VERDICT_GROWING,
                               .evidence = describe_growth(&outline, &growth),
                               .bytes_per_minute = 60 * growth.bytes_per_second * own_share,
                               .began = outline_seconds(&outline, growth.began),
                               .ended = outline_length(&outline),
                               .grown_bytes = growth.bytes,
                               .held_bytes = outline_live(&outline, end),
                               .until_shutdown = curve->exited && is_emptied(curve, end)};
    }
    free(outline.floors);
    return growth_goes_on(&growth);
}

/* Returns false if the curve does not show growth. */
static bool judge_growth(const struct curve *curve, double sureness, struct judgement *judgement) {
    size_t end = before_shutdown(curve);
    size_t busy = end_of_work(curve);
    double life = curve->points.items[end].seconds;
    if (curve->exited) {
        /* What a process does between the last dump that somebody asked for and its exit is of
         * less interest than what it did before. */
        life = curve->previous_dump > 0 ? fmax(curve->previous_dump, curve->busy_until)
                                        : curve_last(curve)->seconds;
    }
    bool went_idle = busy < end;
    if (curve->busy_until < START_UP * life ||
        (went_idle && !curve->exited && is_emptied(curve, busy))) {
        return false;
    }
    if (!(went_idle && grows_up_to(curve, busy, sureness, judgement)) &&
        !grows_up_to(curve, end, sureness, judgement)) {
        return false;
    }
    double idle = curve_last(curve)->seconds - curve->busy_until;
    if (curve->busy_until < BUSY_ENOUGH * life && judgement->ended < BUSY_ENOUGH * life) {
        *judgement = judgement_of(
            VERDICT_UNCLEAR,
            temp_format(
                "grew by %s until the process went idle %s ago; a dump under load would tell",
                format_bytes(judgement->grown_bytes), duration(idle)));
    } else if (judgement->until_shutdown) {
        judgement->evidence = temp_format("%s, and held %s until the shutdown freed it",
                                          judgement->evidence, format_bytes(judgement->held_bytes));
        return judgement->ended - judgement->began >=
               fmin(SHORTEST_UNTIL_SHUTDOWN * judgement->ended, 60);
    } else if (idle > SHUTDOWN * life) {
        judgement->evidence = temp_format("%s, until the process went idle %s ago",
                                          judgement->evidence, duration(idle));
    }
    return true;
}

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

/* Compares the means of the first and the last third of what seems level. A mean is less noisy than
 * a point, so half of a point's noise is allowed. */
static double drift_upwards(const struct outline *outline, size_t first) {
    double start =
        fmax(outline_seconds(outline, first) / outline_length(outline), TIMELINE_WARM_UP);
    size_t early = outline_index(outline, start + (1 - start) / 3);
    size_t late = outline_index(outline, 1 - (1 - start) / 3);
    first = outline_index(outline, start);
    double rise = outline_mean(outline, late, outline->end) - outline_mean(outline, first, early);
    return rise > 1 && rise > noise(outline, early, late) * 2 / 3 ? rise : 0;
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
    const char *rise =
        temp_format("rose by %s in the last %s", format_bytes(bytes), since(outline, from));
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
    const char *when =
        from_start ? "since start-up" : temp_format("in the last %s", since(outline, level));
    bool turns_over = outline_kept(outline, late) + 1 < outline_live(outline, outline->end);
    if (outline->largest_fall == 0 && !turns_over) {
        return judgement_of(VERDICT_BOUNDED,
                            level == 0 || outline_seconds(outline, level) <= 0.02 * length
                                ? "allocated at start-up"
                                : temp_format("filled in the first %s, and level since",
                                              duration(outline_seconds(outline, level))));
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
    struct growth suspected = growth_find(outline, SUSPECTED);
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
    size_t recent = outline_index(outline, 1 - SHUTDOWN);
    double earlier_peak = outline_live(outline, outline_peak(outline, 0, late));
    return outline->curve->freed.samples >= PLENTY_FREED && outline_kept(outline, recent) < 1 &&
           (outline_live(outline, outline->end) <= earlier_peak ||
            outline_kept(outline, outline->end - (outline->end > 0)) < 1);
}

struct judgement verdict_of_curve(const struct curve *curve, double sureness) {
    struct judgement judgement;
    if (curve_last(curve)->seconds < JUDGEMENT_SHORTEST_SECONDS) {
        return judgement_of(VERDICT_UNCLEAR, "the run was too short to tell");
    }
    if (judge_growth(curve, sureness, &judgement)) {
        return judgement;
    }
    struct outline outline = outline_of_curve(curve, curve->points.count - 1);
    const struct amount *live = &curve_last(curve)->live;
    /* Large blocks are always sampled, however few they are. */
    bool is_rough = round(curve_peak(curve)->live.samples) < JUDGEMENT_FEWEST_SAMPLES &&
                    sqrt(live->sampling_variance) > 0.03 * live->bytes;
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
