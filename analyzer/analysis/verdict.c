#include "analysis/verdict.h"

#include "analysis/growth.h"
#include "analysis/level.h"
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
/* Growth that ends in a shutdown must have lasted this share of the run. Less is one last task,
 * unless it is longer than a task takes. */
#define SHORTEST_UNTIL_SHUTDOWN 0.1
#define LONGEST_TASK_SECONDS 60
/* A site has been emptied if it has lost this share of its bytes. */
#define EMPTIED 0.1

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
            : temp_format("in the last %s, from %s on", outline_time_since(outline, growth->began),
                          format_duration(outline_seconds(outline, growth->began)));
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
                format_bytes(judgement->grown_bytes), format_duration(idle)));
    } else if (judgement->until_shutdown) {
        judgement->evidence = temp_format("%s, and held %s until the shutdown freed %s",
                                          judgement->evidence, format_bytes(judgement->held_bytes),
                                          curve_last(curve)->live.bytes < 1 ? "it" : "some");
        return judgement->ended - judgement->began >=
               fmin(SHORTEST_UNTIL_SHUTDOWN * judgement->ended, LONGEST_TASK_SECONDS);
    } else if (idle > SHUTDOWN * life) {
        judgement->evidence = temp_format("%s, until the process went idle %s ago",
                                          judgement->evidence, format_duration(idle));
    }
    return true;
}

struct judgement verdict_of_curve(const struct curve *curve, double sureness) {
    struct judgement judgement;
    if (curve_last(curve)->seconds < JUDGEMENT_SHORTEST_SECONDS) {
        return judgement_of(VERDICT_UNCLEAR, "the run was too short to tell; a longer one would");
    }
    if (judge_growth(curve, sureness, &judgement)) {
        return judgement;
    }
    return level_judge(curve);
}
