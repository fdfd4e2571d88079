#include "analysis/verdict.h"

#include "support/format.h"

#include <math.h>

#define ENOUGH_SAMPLES 10
#define ENOUGH_EXACT_BLOCKS 5
#define SETTLING_SAMPLES 40
#define SHORTEST_RUN_SECONDS 0.02
/* The share of samples at each end that may be strays. */
#define STRAYS 0.04
#define PERIOD 0.1
#define SIGNIFICANT 3.0

/* Where the births within some part of the run lie. */
struct spread {
    double samples, bytes;
    double first, last, longest_gap;
    int periods, settled_periods;
};

const char *verdict_name(enum verdict verdict) {
    return verdict == VERDICT_GROWING   ? "growing"
           : verdict == VERDICT_BOUNDED ? "bounded"
                                        : "unclear";
}

static struct spread spread_between(const cohort_vector *cohorts, double from, double to) {
    struct spread spread = {0};
    FOR_EACH (cohort, *cohorts) {
        bool inside = cohort->when >= from && cohort->when <= to;
        spread.samples += inside ? cohort->samples : 0;
        spread.bytes += inside ? cohort->bytes : 0;
    }
    double before = 0;
    double period_end = -1;
    FOR_EACH (cohort, *cohorts) {
        if (cohort->when < from || cohort->when > to) {
            continue;
        }
        bool stray = before + cohort->samples < STRAYS * spread.samples ||
                     before > (1 - STRAYS) * spread.samples;
        before += cohort->samples;
        if (stray) {
            continue;
        }
        spread.longest_gap =
            spread.periods == 0 ? 0 : fmax(spread.longest_gap, cohort->when - spread.last);
        spread.first = spread.periods == 0 ? cohort->when : spread.first;
        spread.last = cohort->when;
        if (cohort->when > period_end) {
            period_end = cohort->when + PERIOD;
            spread.periods++;
            spread.settled_periods +=
                cohort->when >= VERDICT_WARM_UP && cohort->when <= VERDICT_RECENT;
        }
    }
    return spread;
}

static bool runs_through(const struct spread *spread) {
    return spread->first <= 0.45 && spread->last >= 0.55 && spread->last - spread->first >= 0.35 &&
           spread->periods >= 3 && spread->settled_periods >= 2;
}

static struct judgement say(enum verdict verdict, const char *evidence) {
    return (struct judgement){.verdict = verdict, .evidence = evidence};
}

static struct judgement too_few(const struct site_history *history) {
    double rate = exp2(floor(log2(fmax(1, (double)history->live.value / SETTLING_SAMPLES))));
    double count = fmax(1, round(history->live.samples));
    const char *spelt =
        rate >= 1024 ? temp_format("%.0fK", rate / 1024) : temp_format("%.0f", rate);
    struct judgement judgement =
        say(VERDICT_UNCLEAR, temp_format("only %.0f sample%s; HEAPPROF_RATE=%s would settle it",
                                         count, count == 1 ? "" : "s", spelt));
    judgement.settling_rate = (uint64_t)rate;
    return judgement;
}

static const char *moment(const struct site_history *history, double share) {
    return format_seconds(round(1e3 * fmax(share * history->seconds, 1e-3)) / 1e3);
}

/* For births that run through. A pause means nothing where there have been others like it. */
static struct judgement judge_growth(const struct site_history *history, const struct spread *all,
                                     const struct spread *settled, bool frees) {
    double pause = 1 - spread_between(&history->cohorts, VERDICT_WARM_UP, 1).last;
    if (all->samples >= SETTLING_SAMPLES && pause >= 0.25 &&
        pause > 3 * fmax(all->longest_gap, settled->longest_gap)) {
        return say(VERDICT_UNCLEAR,
                   temp_format("grew steadily, but not in the last %s", moment(history, pause)));
    }
    double later =
        spread_between(&history->cohorts, (VERDICT_WARM_UP + VERDICT_RECENT) / 2, VERDICT_RECENT)
            .samples;
    if (frees && later > 4 * (settled->samples - later) + SIGNIFICANT * sqrt(later)) {
        return say(VERDICT_UNCLEAR,
                   "older blocks thin out, as in a table that evicts; a later dump would tell");
    }
    struct judgement judgement =
        say(VERDICT_GROWING, "its live blocks were born all through the run");
    judgement.bytes_per_minute =
        60 * settled->bytes / ((VERDICT_RECENT - VERDICT_WARM_UP) * history->span_seconds);
    return judgement;
}

static struct judgement judge_births(const struct site_history *history, bool exact) {
    struct spread all = spread_between(&history->cohorts, 0, 1);
    /* A leak can share its site with a large table or queue. */
    struct spread settled = spread_between(&history->cohorts, VERDICT_WARM_UP, VERDICT_RECENT);
    bool frees = history->allocated > 2 * (double)history->live.value;
    double enough = exact ? ENOUGH_EXACT_BLOCKS : ENOUGH_SAMPLES;
    if ((round(all.samples) >= enough && runs_through(&all)) ||
        (settled.samples >= ENOUGH_SAMPLES && runs_through(&settled))) {
        return judge_growth(history, &all, &settled, frees);
    }
    /* One that doubles was last enlarged anywhere in the second half. */
    if (history->holds_enlarged_buffer && all.last >= 0.4) {
        return say(VERDICT_UNCLEAR,
                   "a buffer that has been enlarged; later dumps would show if it stops");
    }
    if (all.last <= 0.02) {
        return say(VERDICT_BOUNDED, "allocated at start-up");
    }
    if (all.last < 0.55) {
        return say(VERDICT_BOUNDED, temp_format("filled in the first %s, and nothing since",
                                                moment(history, all.last)));
    }
    if (frees && all.first >= 0.7) {
        return say(VERDICT_BOUNDED, temp_format("turns over: its live blocks are from the last %s",
                                                moment(history, 1 - all.first)));
    }
    if (all.periods <= 2 && all.last < VERDICT_RECENT) {
        return say(VERDICT_BOUNDED,
                   temp_format("allocated in a spell or two, and nothing in the last %s",
                               moment(history, 1 - all.last)));
    }
    if (frees && settled.samples <= STRAYS * all.samples) {
        return say(VERDICT_BOUNDED, "part is from start-up, and the rest turns over");
    }
    return say(VERDICT_UNCLEAR,
               all.first > 0.45
                   ? "born only lately: a long queue or a new leak; a later dump would tell"
                   : "born at too few moments; a later dump would tell");
}

struct rise {
    double bytes, deviation;
};

/* A sample that is live in both dumps adds no noise to their difference. */
static struct rise rise_between(const struct trend_point *earlier, const struct trend_point *later,
                                double block_size) {
    double bytes = (double)later->live.value - (double)earlier->live.value;
    double both = (double)later->live.value + (double)earlier->live.value;
    double allocated = fmax(later->allocated - earlier->allocated, fmax(bytes, 0));
    double freed = allocated - bytes;
    double weight = both > 0 ? (earlier->live.variance + later->live.variance) / both : 0;
    double variance = weight * fmin(both, allocated + freed);
    if (freed > 0) {
        /* What comes and goes varies by itself too, however exactly it is counted. */
        variance +=
            block_size * fmin(both, allocated + freed) + pow(0.02 * fmin(both / 2, freed), 2);
    }
    return (struct rise){bytes, sqrt(variance)};
}

static bool is_clear(struct rise rise) {
    return rise.bytes > SIGNIFICANT * rise.deviation;
}

static struct judgement weigh_trend(const struct site_history *history,
                                    struct judgement by_births) {
    const struct trend_point *points = history->points;
    double block_size = (double)history->live.value / fmax(history->live_objects, 1);
    struct rise early = rise_between(&points[0], &points[1], block_size);
    struct rise late = rise_between(&points[1], &points[2], block_size);
    const char *lately = format_seconds(history->late_seconds);
    struct spread all = spread_between(&history->cohorts, 0, 1);
    bool has_three = history->point_count == 3;
    bool enlarged = history->holds_enlarged_buffer && early.bytes > 0 && late.bytes > 0 &&
                    (double)points[2].live.value >= 1.5 * (double)points[0].live.value;
    bool has_stopped = history->cohorts.count > 0 && all.last < 0.75;
    bool keeps_rising =
        has_three && ((is_clear(early) && is_clear(late) && !has_stopped) || enlarged);
    bool began_lately = by_births.verdict == VERDICT_UNCLEAR && history->cohorts.count > 0 &&
                        is_clear(late) && by_births.settling_rate == 0 && all.periods >= 3 &&
                        all.last >= 0.8;

    struct judgement judgement = by_births;
    if (by_births.verdict == VERDICT_GROWING) {
        if (late.bytes + SIGNIFICANT * late.deviation < history->born_in_late / 2) {
            judgement = say(VERDICT_BOUNDED,
                            temp_format("turns over slowly: no real rise in the last %s", lately));
        } else if (is_clear(late)) {
            judgement.evidence =
                temp_format("%s, and it rose from dump to dump", by_births.evidence);
        }
    } else if (keeps_rising || began_lately) {
        judgement = say(VERDICT_GROWING, temp_format("rose from dump to dump, by %s in the last %s",
                                                     format_bytes(late.bytes), lately));
        judgement.bytes_per_minute = 60 * late.bytes / history->late_seconds;
    } else if (by_births.verdict == VERDICT_UNCLEAR && has_three &&
               fmax(early.bytes, 0) + late.bytes + 2 * late.deviation <=
                   0.5 * (double)history->live.value &&
               !is_clear(late) && by_births.settling_rate == 0 && !history->holds_enlarged_buffer) {
        judgement = say(VERDICT_BOUNDED, temp_format("no real rise in the last %s", lately));
    }
    return judgement;
}

struct judgement verdict_judge(const struct site_history *history) {
    bool exact = estimate_is_exact(&history->live);
    struct judgement judgement;
    if (!exact && round(history->live.samples) < ENOUGH_SAMPLES) {
        judgement = too_few(history);
    } else if (history->cohorts.count == 0) {
        judgement =
            say(VERDICT_UNCLEAR, "the profile has no times of birth; three dumps would tell");
    } else if (history->seconds < SHORTEST_RUN_SECONDS) {
        judgement = say(VERDICT_UNCLEAR, "the run was too short to tell");
    } else {
        judgement = judge_births(history, exact);
    }
    return history->point_count > 0 && history->late_seconds > 0 ? weigh_trend(history, judgement)
                                                                 : judgement;
}
