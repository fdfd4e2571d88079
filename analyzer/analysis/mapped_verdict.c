#include "analysis/mapped_verdict.h"

#include "analysis/outline.h"
#include "support/format.h"

/* They are all recorded, so sampling noise does not keep a few from passing for a trend. Runtimes
 * start helper threads and map arenas one by one as they warm up, and this is more than that. */
#define FEWEST_THREADS 16
/* A pool of threads or of buffers is made in less time than this, even on a busy machine. */
#define SHORTEST_SECONDS 0.5
/* A pool that follows the load wanders, and seldom rises by more than this many times its largest
 * fall. */
#define RISE_IN_FALLS 2

/* Returns what else the rise may be, or NULL. */
static const char *other_explanation(const struct judgement *growth, const struct curve *curve,
                                     enum site_kind kind) {
    double gained =
        curve_at(curve, growth->ended).live.samples - curve_at(curve, growth->began).live.samples;
    if (growth->ended - growth->began < SHORTEST_SECONDS ||
        (kind == SITE_THREAD_STACK && gained + 0.5 < FEWEST_THREADS)) {
        return "as a pool does that fills";
    }
    struct outline outline = outline_of_curve(curve, curve_index_at(curve, growth->ended));
    free(outline.floors);
    return growth->grown_bytes < RISE_IN_FALLS * outline.largest_fall
               ? temp_format("but has also fallen by %s", format_bytes(outline.largest_fall))
               : NULL;
}

struct judgement mapped_verdict_temper(struct judgement judgement, const holding_set *set) {
    if (judgement.verdict != VERDICT_GROWING) {
        return judgement;
    }
    struct curve curve = curve_of_holdings(set);
    const char *doubt = other_explanation(&judgement, &curve, set->items[0]->row->kind);
    free(curve.points.items);
    return !doubt ? judgement
                  : judgement_of(VERDICT_UNCLEAR,
                                 temp_format("rose by %s in %s, %s; a later dump would tell",
                                             format_bytes(judgement.grown_bytes),
                                             format_duration(judgement.ended - judgement.began),
                                             doubt));
}

struct judgement mapped_verdict_without_history(void) {
    struct judgement judgement =
        judgement_of(VERDICT_UNCLEAR, "the profile has no history of these; heapprof diff "
                                      "--sample-index " SAMPLE_MAPPED_SPACE " compares two dumps");
    judgement.is_by_births = true;
    return judgement;
}
