#include "analysis/births.h"

#include "analysis/birth_record.h"
#include "support/format.h"

#include <math.h>

/* Exact counts have no noise, so fewer blocks show a pattern than samples do. */
#define ENOUGH_EXACT_BLOCKS 5
/* With fewer samples than this, a long pause may be chance. */
#define SAMPLES_TO_SEE_A_PAUSE 40
/* This share of the samples at each end may be strays. */
#define STRAYS 0.04
/* Births that are closer than this share of the run are one spell of work. */
#define PERIOD 0.1
#define SIGNIFICANT 3.0 /* standard deviations */

/* Births run through the run if they reach into both its halves with room to spare, and cover more
 * of it than the life of a block in most queues. */
#define FIRST_PART 0.45
#define SECOND_PART 0.55
#define SHORTEST_SPREAD 0.35
/* Blocks born after this share of the run are young enough to be in a queue. */
#define YOUNG 0.7
/* Growth has stopped if nothing was kept from this last share of the run. */
#define LONG_PAUSE 0.25
#define START_UP 0.02
/* A buffer that doubles was last enlarged in the second half of the run, or a little before. */
#define LATEST_DOUBLING 0.4

/* Where the births within some part of the run lie. */
struct spread {
    double samples, bytes;
    double first, last, longest_gap;
    int periods, settled_periods;
};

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
                cohort->when >= TIMELINE_WARM_UP && cohort->when <= BIRTH_RECORD_RECENT;
        }
    }
    return spread;
}

static bool runs_through(const struct spread *spread) {
    return spread->first <= FIRST_PART && spread->last >= SECOND_PART &&
           spread->last - spread->first >= SHORTEST_SPREAD && spread->periods >= 3 &&
           spread->settled_periods >= 2;
}

static const char *moment(const struct birth_record *record, double share) {
    return format_duration(share * record->seconds);
}

/* For births that run through. A pause means nothing where there have been others like it. */
static struct judgement judge_growth(const struct birth_record *record, const struct spread *all,
                                     const struct spread *settled, bool frees) {
    double pause = 1 - spread_between(&record->cohorts, TIMELINE_WARM_UP, 1).last;
    if (all->samples >= SAMPLES_TO_SEE_A_PAUSE && pause >= LONG_PAUSE &&
        pause > 3 * fmax(all->longest_gap, settled->longest_gap)) {
        return judgement_of(VERDICT_UNCLEAR, temp_format("grew steadily, but not in the last %s",
                                                         moment(record, pause)));
    }
    double later = spread_between(&record->cohorts, (TIMELINE_WARM_UP + BIRTH_RECORD_RECENT) / 2,
                                  BIRTH_RECORD_RECENT)
                       .samples;
    if (frees && later > 4 * (settled->samples - later) + SIGNIFICANT * sqrt(later)) {
        return judgement_of(
            VERDICT_UNCLEAR,
            "older blocks thin out, as in a table that evicts; a later dump would tell");
    }
    struct judgement judgement =
        judgement_of(VERDICT_GROWING, "its live blocks were born all through the run");
    judgement.bytes_per_minute =
        60 * settled->bytes / ((BIRTH_RECORD_RECENT - TIMELINE_WARM_UP) * record->span_seconds);
    return judgement;
}

static struct judgement judge_births(const struct birth_record *record, bool exact) {
    struct spread all = spread_between(&record->cohorts, 0, 1);
    /* A leak can share its site with a large table or queue. */
    struct spread settled = spread_between(&record->cohorts, TIMELINE_WARM_UP, BIRTH_RECORD_RECENT);
    bool frees = record->allocated > 2 * (double)record->live.value;
    double enough = exact ? ENOUGH_EXACT_BLOCKS : JUDGEMENT_FEWEST_SAMPLES;
    if ((round(all.samples) >= enough && runs_through(&all)) ||
        (settled.samples >= JUDGEMENT_FEWEST_SAMPLES && runs_through(&settled))) {
        return judge_growth(record, &all, &settled, frees);
    }
    /* One that doubles was last enlarged anywhere in the second half. */
    if (record->holds_enlarged_buffer && all.last >= LATEST_DOUBLING) {
        return judgement_of(VERDICT_UNCLEAR,
                            "a buffer that has been enlarged; later dumps would show if it stops");
    }
    if (all.last <= START_UP) {
        return judgement_of(VERDICT_BOUNDED, "allocated at start-up");
    }
    if (all.last < SECOND_PART) {
        return judgement_of(
            VERDICT_BOUNDED,
            temp_format("filled in the first %s, and nothing since", moment(record, all.last)));
    }
    if (frees && all.first >= YOUNG) {
        return judgement_of(VERDICT_BOUNDED,
                            temp_format("turns over: its live blocks are from the last %s",
                                        moment(record, 1 - all.first)));
    }
    if (all.periods <= 2 && all.last < BIRTH_RECORD_RECENT) {
        return judgement_of(VERDICT_BOUNDED,
                            temp_format("allocated in a spell or two, and nothing in the last %s",
                                        moment(record, 1 - all.last)));
    }
    if (frees && settled.samples <= STRAYS * all.samples) {
        return judgement_of(VERDICT_BOUNDED, "part is from start-up, and the rest turns over");
    }
    return judgement_of(
        VERDICT_UNCLEAR,
        all.first > FIRST_PART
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

static struct judgement weigh_trend(const struct birth_record *record, struct judgement by_births) {
    const struct trend_point *points = record->points;
    double block_size = (double)record->live.value / fmax(record->live_objects, 1);
    struct rise early = rise_between(&points[0], &points[1], block_size);
    struct rise late = rise_between(&points[1], &points[2], block_size);
    const char *lately = format_seconds(record->late_seconds);
    struct spread all = spread_between(&record->cohorts, 0, 1);
    bool has_three = record->point_count == 3;
    bool enlarged = record->holds_enlarged_buffer && early.bytes > 0 && late.bytes > 0 &&
                    (double)points[2].live.value >= 1.5 * (double)points[0].live.value;
    bool has_stopped = record->cohorts.count > 0 && all.last < 1 - LONG_PAUSE;
    bool keeps_rising =
        has_three && ((is_clear(early) && is_clear(late) && !has_stopped) || enlarged);
    bool began_lately = by_births.verdict == VERDICT_UNCLEAR && record->cohorts.count > 0 &&
                        is_clear(late) && by_births.settling_rate == 0 && all.periods >= 3 &&
                        all.last >= 0.8;

    struct judgement judgement = by_births;
    if (by_births.verdict == VERDICT_GROWING) {
        if (late.bytes + SIGNIFICANT * late.deviation < record->born_in_late / 2) {
            judgement =
                judgement_of(VERDICT_BOUNDED,
                             temp_format("turns over slowly: no real rise in the last %s", lately));
        } else if (is_clear(late)) {
            judgement.evidence =
                temp_format("%s, and it rose from dump to dump", by_births.evidence);
        }
    } else if (keeps_rising || began_lately) {
        judgement = judgement_of(VERDICT_GROWING,
                                 temp_format("rose from dump to dump, by %s in the last %s",
                                             format_bytes(late.bytes), lately));
        judgement.bytes_per_minute = 60 * late.bytes / record->late_seconds;
    } else if (by_births.verdict == VERDICT_UNCLEAR && has_three &&
               fmax(early.bytes, 0) + late.bytes + 2 * late.deviation <=
                   0.5 * (double)record->live.value &&
               !is_clear(late) && by_births.settling_rate == 0 && !record->holds_enlarged_buffer) {
        judgement =
            judgement_of(VERDICT_BOUNDED, temp_format("no real rise in the last %s", lately));
    }
    return judgement;
}

static struct judgement judge_record(const struct birth_record *record) {
    bool exact = estimate_is_exact(&record->live);
    struct judgement judgement;
    if (!exact && round(record->live.samples) < JUDGEMENT_FEWEST_SAMPLES) {
        judgement = judgement_of_too_few("", (double)record->live.value, record->live.samples);
    } else if (record->cohorts.count == 0) {
        judgement = judgement_of(VERDICT_UNCLEAR,
                                 "the profile has no times of birth; three dumps would tell");
    } else if (record->seconds < JUDGEMENT_SHORTEST_SECONDS) {
        judgement = judgement_of(VERDICT_UNCLEAR, "the run was too short to tell");
    } else {
        judgement = judge_births(record, exact);
    }
    return record->point_count > 0 && record->late_seconds > 0 ? weigh_trend(record, judgement)
                                                               : judgement;
}

struct judgement births_judge(const holding_set *set) {
    struct birth_record record = birth_record_of_holdings(set);
    struct judgement judgement = judge_record(&record);
    judgement.is_by_births = true;
    judgement.held_bytes = (double)record.live.value;
    free(record.cohorts.items);
    return judgement;
}
