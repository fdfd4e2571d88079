#include "analysis/mapped_verdict.h"

#include "analysis/outline.h"
#include "base/text.h"
#include "support/format.h"

/* A pool of threads or of buffers is made in less time than this, even on a busy machine. */
#define SHORTEST_SECONDS 0.5
/* All mappings and threads are recorded, so no sampling noise keeps a few from passing for a trend.
 * Runtimes add them one by one as they warm up, and these are more than that. */
#define FEWEST_PIECES 16
#define LEAST_BYTES (16 << 20)
/* This many small mappings matter too, since the kernel allows a process about 65,000. */
#define MANY_PIECES 1000
/* A pool that starts a thread whenever it lacks one often comes to several dozen. */
#define FEWEST_THREADS_IN_WARM_UP 100
/* What rises for longer than this is past warming up. */
#define WARM_UP_SECONDS 60
/* A pool is enlarged in steps. A leak has no step of this share of its rise. */
#define LARGE_STEP 0.25
/* A pool that follows the load wanders, and seldom rises by more than this many times its largest
 * fall. */
#define RISE_IN_FALLS 2

/* A garbage collector's heap rises just as a leak does until a full collection, and is enlarged for
 * some minutes until it suits the load. */
#define COLLECTOR_SECONDS 300
#define COLLECTOR_FILES "^(node(js)?$|lib(jvm|j9|node|v8|coreclr|mozjs|gc[.]))"
#define COLLECTOR_FUNCTIONS "^(v8::|x_cgo_mmap)"

static bool is_of_collector(const struct holding *holding) {
    static struct pattern files;
    static struct pattern functions;
    const struct frame *frame = &holding->dump->view->frames.items[holding->row->frames[0]];
    return pattern_matches_constant(&files, COLLECTOR_FILES, text_base_name(frame->library)) ||
           pattern_matches_constant(&functions, COLLECTOR_FUNCTIONS, frame->function);
}

/* Returns what speaks against a leak, or NULL. The outline ends where the growth does. */
static const char *find_doubt(const struct judgement *growth, const struct outline *outline,
                              const struct holding *holding) {
    const struct curve_point *points = outline->curve->points.items;
    size_t began = curve_index_at(outline->curve, growth->began);
    double seconds = growth->ended - growth->began;
    double pieces = points[outline->end].live.samples - points[began].live.samples + 0.5;
    bool is_threads = holding->row->kind == SITE_THREAD_STACK;
    if (!is_threads && seconds < COLLECTOR_SECONDS && is_of_collector(holding)) {
        return "as a garbage collector's memory does at first";
    }
    if (growth->grown_bytes < RISE_IN_FALLS * outline->largest_fall) {
        return temp_format("but has also fallen by %s", format_bytes(outline->largest_fall));
    }
    bool is_warm_up = seconds < WARM_UP_SECONDS;
    bool is_slight = is_threads ? pieces < (is_warm_up ? FEWEST_THREADS_IN_WARM_UP : FEWEST_PIECES)
                                : pieces < FEWEST_PIECES ||
                                      (growth->grown_bytes < LEAST_BYTES && pieces < MANY_PIECES);
    bool has_step =
        outline_climb(outline, began, outline->end).largest_rise > LARGE_STEP * growth->grown_bytes;
    bool may_be_pool = (is_slight || has_step) && (is_threads || is_warm_up);
    return may_be_pool || seconds < SHORTEST_SECONDS ? "as a pool does that fills" : NULL;
}

struct judgement mapped_verdict_temper(struct judgement judgement, const holding_set *set) {
    if (judgement.verdict != VERDICT_GROWING || set->items[0]->row->kind == SITE_HEAP) {
        return judgement;
    }
    struct curve curve = curve_of_holdings(set);
    struct outline outline = outline_of_curve(&curve, curve_index_at(&curve, judgement.ended));
    const char *doubt = find_doubt(&judgement, &outline, set->items[0]);
    free(outline.floors);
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
