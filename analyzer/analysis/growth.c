#include "analysis/growth.h"

#include <math.h>

/* The last parts of the run over which growth is looked for. Each is a little over half of the one
 * before, so that growth fills at least one of them whenever it began. */
static const double SPANS[] = {0.85,  0.6,  0.4,   0.25,  0.16,  0.1,    0.06,
                               0.035, 0.02, 0.012, 0.007, 0.004, 0.0022, 0.0012};
/* Over a span shorter than this, a level that merely wanders often reaches a new height. */
#define LONG_SPAN 0.4
/* A span shorter than this must last some seconds, or it is just the work in hand. */
#define BRIEF_SPAN 0.05
#define FEWEST_BRIEF_SECONDS 10
/* With fewer rises than this, exact counts are a few lazy initialisations and no trend. */
#define FEWEST_RISES 4

/* The later half of a climb must add this share of what the earlier half did. A leak has a pace of
 * 1, and a table of all words seen so far about 0.8. A cache that is filling up has less. */
#define KEEPS_PACE 0.7
/* Below this pace a climb has slowed, however noisy it is. */
#define CLEARLY_SLOWER 0.35
/* Once a longer span has slowed, a shorter one no longer gets the benefit of the doubt. */
#define KEEPS_PACE_AFTER_SLOWING 0.5
#define SHORTEST_PACE_SPAN 0.25
/* This many standard deviations show that the pace has changed. */
#define SURE_OF_A_CHANGE 2.5
/* One spell of growth takes at most this share of a span. */
#define SPELL 0.25
/* Growth has stopped if it has paused this many times longer than ever before, and for this share
 * of the span. */
#define PAUSE_IN_GAPS 2.5
#define SHORTEST_PAUSE 0.1

/* Containers enlarge their buffers by a factor of 1.5 or 2. Smaller steps are frequent enough for
 * the floor to show them. */
#define STEP_FACTOR 1.3
#define FEWEST_STEPS 4
/* The load varies, so the next step may be this much later than the earlier ones predict. */
#define STEP_LATENESS 1.1
/* Steps within less of the run than this are one buffer being filled, unless they take longer than
 * that does. */
#define SHORTEST_STEP_SPAN 0.15
#define LONGEST_FILL_SECONDS 60

/* The indexes of the points that cut a span into thirds. */
struct span {
    double share;
    size_t start, first_third, second_third;
};

static bool cut_span(const struct outline *outline, double share, struct span *span) {
    *span = (struct span){share, outline_index(outline, 1 - share),
                          outline_index(outline, 1 - share * 2 / 3),
                          outline_index(outline, 1 - share / 3)};
    return span->start < span->first_third && span->first_third < span->second_third &&
           span->second_third < outline->end &&
           (share > BRIEF_SPAN || share * outline_length(outline) >= FEWEST_BRIEF_SECONDS);
}

static bool is_sure(const struct outline *outline, double rise, size_t earlier, size_t later,
                    double sureness) {
    return rise > 0 && rise >= sureness * outline_deviation(outline, earlier, later);
}

/* Where blocks come and go, noise can keep the floor level for a whole third. The means then tell
 * better. */
static bool rises_in_each_third(const struct outline *outline, const struct span *span) {
    const double *floors = outline->floors;
    if (floors[span->start] < floors[span->first_third] &&
        floors[span->first_third] < floors[span->second_third] &&
        floors[span->second_third] < floors[outline->end]) {
        return true;
    }
    double middle = outline_mean(outline, span->first_third, span->second_third);
    double earlier = middle - outline_mean(outline, span->start, span->first_third);
    double later = outline_mean(outline, span->second_third, outline->end) - middle;
    return outline->largest_fall > 0 && earlier > later / 2 && later > earlier / 2;
}

/* The floor always rises towards the last point, which may be the top of a swing. So most of the
 * evidence must come from before the last third. */
static bool floor_rises(const struct outline *outline, const struct span *span, double sureness) {
    const double *floors = outline->floors;
    double start = floors[span->start];
    double late = floors[span->second_third];
    if (!(start < late) || !rises_in_each_third(outline, span)) {
        return false;
    }
    size_t warm = outline->warm < span->start ? outline->warm : span->start;
    double earlier_peak = outline_live(outline, outline_peak(outline, warm, span->start));
    double margin = span->share < LONG_SPAN ? outline->largest_fall / 2 : 0;
    return late > earlier_peak + margin &&
           is_sure(outline, floors[outline->end] - start, span->start, outline->end, sureness) &&
           is_sure(outline, late - start, span->start, span->second_third, sureness * 2 / 3) &&
           outline_climb(outline, span->start, outline->end).rises >= FEWEST_RISES;
}

/* Where batches come and go, the points seldom catch the very bottom. But what was kept to the end
 * is a bound from below, and a trough is one from above. If the first passes the second twice, the
 * floor has risen twice, however large the batches are. */
static bool kept_blocks_rise(const struct outline *outline, const struct span *span,
                             double sureness) {
    const struct curve_point *points = outline->curve->points.items;
    size_t marks[] = {span->start, span->first_third, span->second_third,
                      outline_index(outline, 1 - span->share / 12)};
    if (span->share < LONG_SPAN || outline->largest_fall == 0 ||
        !(points[marks[0]].kept.bytes < points[marks[1]].kept.bytes &&
          points[marks[1]].kept.bytes < points[marks[2]].kept.bytes)) {
        return false;
    }
    unsigned rises = 0;
    for (size_t i = marks[0]; i < marks[3]; i++) {
        rises += points[i + 1].kept.bytes > points[i].kept.bytes + 1;
    }
    size_t early = outline_trough(outline, marks[0], marks[1]);
    size_t middle = outline_trough(outline, marks[1], marks[2]);
    double kept_early = points[marks[2]].kept.bytes - points[marks[0]].kept.bytes;
    double rise = points[marks[2]].kept.bytes - points[early].live.bytes;
    double later_rise = points[marks[3]].kept.bytes - points[middle].live.bytes;
    return rises > FEWEST_RISES && rise >= kept_early / 3 && later_rise >= kept_early / 4 &&
           curve_kept_above(&points[early], &points[marks[3]]) >= sureness &&
           curve_kept_above(&points[early], &points[marks[2]]) >= sureness * 2 / 3;
}

/* The floor of a noisy curve rises towards its end even where the curve is level, as after a window
 * has filled. This compares the means of the span's second and last quarters instead. */
static bool levels_off(const struct outline *outline, const struct span *span) {
    size_t marks[4];
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        marks[i] = outline_index(outline, 1 - span->share * (double)(4 - i) / 4);
    }
    double second = outline_mean(outline, marks[1], marks[2]);
    double earlier_pace = (second - outline_live(outline, marks[0])) / 1.5;
    double later_pace = (outline_mean(outline, marks[3], outline->end) - second) / 2;
    return outline->largest_fall > 0 && later_pace < KEEPS_PACE_AFTER_SLOWING * earlier_pace;
}

/* A noisy level that was raised once, as a cache's limit may be, can pass for a steady rise. If one
 * spell is clearly steeper than the span, the rest of the span has to show a rise by itself. */
static bool rose_in_one_spell(const struct outline *outline, const struct span *span) {
    double seconds = outline_length(outline) - outline_seconds(outline, span->start);
    double rise = outline_live(outline, outline->end) - outline_live(outline, span->start);
    double steepest = 0;
    for (size_t first = span->start; outline->largest_fall > 0 && first < outline->end; first++) {
        size_t last =
            curve_index_at(outline->curve, outline_seconds(outline, first) + SPELL * seconds);
        last = last < outline->end ? last : outline->end;
        double own = outline->floors[last] - outline_live(outline, first);
        double share = (outline_seconds(outline, last) - outline_seconds(outline, first)) / seconds;
        if (own > steepest && is_sure(outline, own - share * rise, first, last, SURE_OF_A_CHANGE)) {
            steepest = own;
        }
    }
    return steepest > 0 &&
           !is_sure(outline, rise - steepest, span->start, outline->end, SURE_OF_A_CHANGE);
}

/* The earlier half's largest rise is left out, since that may be one burst or one enlarged table.
 */
static bool slows_down(const struct outline *outline, double share, bool has_slowed) {
    share = fmax(share, SHORTEST_PACE_SPAN);
    size_t start = outline_index(outline, 1 - share);
    size_t middle = outline_index(outline, 1 - share / 2);
    const double *floors = outline->floors;
    double earlier_seconds = outline_seconds(outline, middle) - outline_seconds(outline, start);
    if (!(earlier_seconds > 0)) {
        return false;
    }
    double scale = (outline_length(outline) - outline_seconds(outline, middle)) / earlier_seconds;
    double expected = scale * (floors[middle] - floors[start] -
                               outline_climb(outline, start, middle).largest_rise);
    double later = floors[outline->end] - floors[middle];
    double deviation = hypot(KEEPS_PACE * scale * outline_deviation(outline, start, middle),
                             outline_deviation(outline, middle, outline->end));
    return KEEPS_PACE * expected - later > SURE_OF_A_CHANGE * deviation ||
           later < (has_slowed ? KEEPS_PACE_AFTER_SLOWING : CLEARLY_SLOWER) * expected;
}

static bool has_stopped(const struct outline *outline, const struct span *span) {
    struct climb climb = outline_climb(outline, span->start, outline->end);
    double pause = outline_length(outline) - outline_seconds(outline, climb.top);
    return pause > PAUSE_IN_GAPS * climb.longest_gap &&
           pause > SHORTEST_PAUSE * span->share * outline_length(outline);
}

static double floor_slope(const struct outline *outline, size_t earlier, size_t later) {
    return (outline->floors[later] - outline->floors[earlier]) /
           (outline_seconds(outline, later) - outline_seconds(outline, earlier));
}

/* Goes back from the first third for as long as the floor rose at half of its later pace or more.
 */
static size_t find_beginning(const struct outline *outline, const struct span *span) {
    double half_pace = floor_slope(outline, span->first_third, outline->end) / 2;
    double most_lost = (outline->floors[outline->end] - outline->floors[span->first_third]) / 4;
    size_t best = span->first_third;
    for (size_t i = best; i-- > 0;) {
        double gain = outline->floors[best] - outline->floors[i] -
                      half_pace * (outline_seconds(outline, best) - outline_seconds(outline, i));
        if (gain < -most_lost) {
            break;
        }
        best = gain >= 0 ? i : best;
    }
    /* A wait for the first few samples does not show that there was nothing to sample. */
    const struct amount *last = &outline->curve->points.items[outline->end].live;
    double expected = 2 * half_pace * outline_seconds(outline, best);
    double unseen = expected - (outline->floors[best] - outline->floors[0]);
    return unseen < SURE_OF_A_CHANGE * sqrt(expected * last->sampling_variance / last->bytes)
               ? 0
               : best;
}

/* The pace is that of the whole span, unless its later half clearly differs. If the curve swings,
 * its end says little. */
static struct growth growth_of_floor(const struct outline *outline, const struct span *span) {
    size_t began = find_beginning(outline, span);
    size_t from = began > span->start ? began : span->start;
    size_t to = outline->end;
    if (outline->largest_fall > (outline->floors[to] - outline->floors[from]) / 4 &&
        span->second_third > from) {
        to = span->second_third;
    }
    double pace = floor_slope(outline, from, to);
    size_t middle = curve_index_at(
        outline->curve, (outline_seconds(outline, from) + outline_seconds(outline, to)) / 2);
    double seconds = outline_seconds(outline, to) - outline_seconds(outline, middle);
    double later_pace = floor_slope(outline, middle, to);
    double doubt =
        2 * outline_deviation(outline, middle, to) + outline_climb(outline, from, to).largest_rise;
    return (struct growth){GROWTH_OF_FLOOR, began,
                           later_pace > 0 && fabs(later_pace - pace) * seconds > doubt ? later_pace
                                                                                       : pace,
                           outline->floors[outline->end] - outline->floors[began]};
}

static struct growth growth_beneath_swings(const struct outline *outline, const struct span *span) {
    double pace =
        (outline_kept(outline, span->second_third) - outline_kept(outline, span->start)) /
        (outline_seconds(outline, span->second_third) - outline_seconds(outline, span->start));
    size_t began = span->start;
    double before = outline_kept(outline, began) - outline_kept(outline, 0);
    began = before >= pace * outline_seconds(outline, began) / 4 ? 0 : began;
    return (struct growth){GROWTH_BENEATH_SWINGS, began, pace,
                           pace * (outline_length(outline) - outline_seconds(outline, began))};
}

static bool is_step(const struct outline *outline, size_t index, double earlier_peak) {
    return outline->floors[index] > STEP_FACTOR * earlier_peak;
}

/* A buffer that fills at a steady pace takes as much longer for each step as that step is larger.
 */
static struct growth find_steps(const struct outline *outline, double sureness) {
    unsigned count = 0;
    size_t first = 0, previous = 0, last = 0;
    double peak = outline_live(outline, 0);
    for (size_t i = 1; i <= outline->end; i++) {
        if (is_step(outline, i, peak)) {
            first = count++ == 0 ? i : first;
            previous = last;
            last = i;
        }
        peak = fmax(peak, outline_live(outline, i));
    }
    if (count < 2) {
        return (struct growth){GROWTH_NONE};
    }
    double before = outline->floors[last - 1];
    double after = outline->floors[last];
    double factor = fmin(after / before, 2);
    double wait = outline_seconds(outline, last) - outline_seconds(outline, previous - 1);
    double due = outline_seconds(outline, last) + STEP_LATENESS * factor * wait;
    bool rose_between = before > STEP_FACTOR * outline->floors[previous];
    if (outline_length(outline) > due || rose_between ||
        after - before <
            sureness * sqrt(outline->curve->points.items[last].live.sampling_variance)) {
        return (struct growth){GROWTH_NONE};
    }
    double stretch = outline_seconds(outline, last) - outline_seconds(outline, first);
    if (count < FEWEST_STEPS ||
        stretch < fmin(SHORTEST_STEP_SPAN * outline_length(outline), LONGEST_FILL_SECONDS)) {
        return (struct growth){GROWTH_FEW_STEPS};
    }
    double filled = (before - outline->floors[previous - 1]) /
                    (outline_seconds(outline, last) - outline_seconds(outline, previous));
    size_t began = outline->floors[0] > 0 ? 0 : first - 1;
    return (struct growth){GROWTH_IN_STEPS, began, filled,
                           outline->floors[outline->end] - outline->floors[began]};
}

struct growth growth_find(const struct outline *outline, double sureness) {
    struct growth steps = find_steps(outline, sureness);
    if (growth_goes_on(&steps)) {
        return steps;
    }
    enum growth_kind kind = GROWTH_NONE;
    for (size_t i = 0; i < COUNT_OF(SPANS); i++) {
        struct span span;
        if (!cut_span(outline, SPANS[i], &span)) {
            continue;
        }
        bool of_floor = floor_rises(outline, &span, sureness);
        bool of_kept = kept_blocks_rise(outline, &span, sureness);
        if (!of_floor && !of_kept) {
            continue;
        }
        if (has_stopped(outline, &span)) {
            kind = GROWTH_STOPPED;
        } else if (slows_down(outline, span.share, kind != GROWTH_NONE) ||
                   (!of_kept &&
                    (levels_off(outline, &span) || rose_in_one_spell(outline, &span)))) {
            kind = kind == GROWTH_NONE ? GROWTH_SLOWING : kind;
        } else {
            return (of_floor ? growth_of_floor : growth_beneath_swings)(outline, &span);
        }
    }
    return (struct growth){kind != GROWTH_NONE ? kind : steps.kind};
}
