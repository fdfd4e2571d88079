#include "analysis/churn.h"

#include "analysis/script.h"
#include "analysis/thread_vote.h"
#include "support/format.h"

#include <math.h>

#define TINY_BYTES 256
#define CLIMBING_STEPS 6
#define CLIMBING_TOP 12 /* 4 KiB */
/* Below this share of the whole, a site is not worth anyone's time. */
#define WORTHWHILE 0.01

/* Within a size class, random sizes rise as often as they fall, and those of a buffer that is
 * enlarged fall only when the next buffer begins. */
#define MOSTLY_RISES 0.7
#define SURE_OF_RISES 4.0 /* standard deviations */
/* A buffer that grows by an eighth of its size takes 6 steps to double. More are a fixed step. */
#define FEWEST_FIXED_STEPS 10

/* How the sizes moved from one sample to the next, in one size class of one stack. */
struct size_moves {
    double rises, falls;
    double size_class, probability;
};

/* `objects` is indexed by log2 of the size class. */
struct size_counts {
    float objects[CHURN_CLASSES];
    double freed_bytes;
    struct size_moves rising; /* of the rows whose sizes mostly rise, the one with the most steps */
    double rising_bytes;      /* allocated by all those rows */
    struct thread_vote threads;
};

struct churn_tally {
    struct time_span span;
    struct stack_store examples;
    struct sites sites;
    VECTOR(struct size_counts) by_site;
};

const char *churn_kind_name(enum churn_kind kind) {
    static const char *const names[] = {"ordinary", "tiny", "climbing", "fixed_step"};
    return names[kind];
}

/* Returns how many steps a buffer takes to cross the size class. */
static double steps_of(const struct size_moves *moves) {
    return moves->probability > 0
               ? (moves->rises + moves->falls + 1) / (moves->falls + 1) / moves->probability
               : 0;
}

static void add_size_moves(struct size_counts *size_counts, const struct row *row, double bytes) {
    for (uint32_t i = 0; i < row->note_count; i++) {
        struct size_moves moves = {(double)row->notes[i].value, row->notes[i].index,
                                   (double)row->size_class, row->probability};
        double count = moves.rises + moves.falls;
        if (row->notes[i].kind == NOTE_SIZE_RISES && moves.rises >= MOSTLY_RISES * count &&
            moves.rises - moves.falls >= SURE_OF_RISES * sqrt(count)) {
            size_counts->rising_bytes += bytes;
            size_counts->rising =
                steps_of(&moves) > steps_of(&size_counts->rising) ? moves : size_counts->rising;
        }
    }
}

static void add_dump(struct churn *churn, const struct view *view, double sign) {
    struct churn_tally *tally = churn->tally;
    struct blame *blames = blame_rows(view, tally->sites.wrappers);
    uint32_t *row_sites = sites_of_blames(&tally->sites, view, blames);
    VECTOR_EXTEND(churn->sites, tally->sites.grouping.groups.count);
    VECTOR_EXTEND(tally->by_site, churn->sites.count);
    struct measure objects = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_OBJECTS));
    struct measure bytes = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_SPACE));
    struct measure live = estimate_measure(view, sample_type_name(SAMPLE_INUSE_SPACE));
    struct measure short_lived = estimate_measure(view, sample_type_name(SAMPLE_TEMP_OBJECTS));
    churn->knows_lifetimes |= short_lived.index >= 0;
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        if (row->kind != SITE_HEAP) {
            continue;
        }
        struct churn_site *site = &churn->sites.items[row_sites[i]];
        struct size_counts *size_counts = &tally->by_site.items[row_sites[i]];
        int64_t count = estimate_of_row(row, objects).value;
        double size = sign * (double)estimate_of_row(row, bytes).value;
        site->objects += sign * (double)count;
        site->bytes += size;
        site->short_lived += sign * (double)estimate_of_row(row, short_lived).value;
        size_counts->freed_bytes += size - sign * (double)estimate_of_row(row, live).value;
        int class = view_size_exponent(row);
        size_counts->objects[class < CHURN_CLASSES ? class : CHURN_CLASSES - 1] +=
            (float)(sign * (double)count);
        if (sign > 0) {
            add_size_moves(size_counts, row, size);
            thread_vote_add(&size_counts->threads, row, (double)count,
                            (double)count * row->probability);
        }
        if (sign > 0 && (!site->example.stack.view || count > site->example.value)) {
            site->example = (struct example){stack_store_keep(&tally->examples, view, row, NULL),
                                             count, blames[i].depth, blames[i].library};
        }
    }
    free(row_sites);
    free(blames);
}

/* A buffer that doubles allocates about equally often in each class that it passes. One that grows
 * by a fixed step allocates twice as often in each as in the one before, as do sizes that are
 * merely random, so it is recognised by the order of its sizes instead. */
static bool find_climb(const struct size_counts *size_counts, int *low, int *high) {
    for (int top = CHURN_CLASSES - 1; top >= CLIMBING_TOP; top--) {
        int bottom = top;
        while (bottom > 0 && size_counts->objects[bottom] >= 1 &&
               size_counts->objects[bottom - 1] >= size_counts->objects[bottom] / 4 &&
               size_counts->objects[bottom - 1] >= size_counts->objects[top] / 4 &&
               size_counts->objects[bottom - 1] <= size_counts->objects[bottom] * 4) {
            bottom--;
        }
        if (top - bottom + 1 >= CLIMBING_STEPS) {
            *low = bottom;
            *high = top;
            return true;
        }
    }
    return false;
}

static void advise(struct churn_site *site, const struct size_counts *size_counts,
                   const struct churn *churn) {
    int low;
    int high;
    site->advice = EMPTY_STRING;
    if ((site->objects < WORTHWHILE * churn->objects && site->bytes < WORTHWHILE * churn->bytes) ||
        site->objects < 100) {
        return;
    }
    bool frees = size_counts->freed_bytes > site->bytes / 3;
    /* A call into a library allocates many sizes for many reasons, and so does a script's line. */
    bool is_script = script_has(stack_store_frame(&site->example.stack, site->example.depth));
    bool is_one_purpose = !*site->example.library && !is_script;
    if (frees && size_counts->rising_bytes > site->bytes / 2 &&
        steps_of(&size_counts->rising) >= FEWEST_FIXED_STEPS) {
        site->kind = CHURN_FIXED_STEP;
        site->advice = temp_format(
            "a buffer that is grown by a small fixed step: about %s steps between %s and %s, "
            "and each may copy it. Double its size instead",
            format_count(round(steps_of(&size_counts->rising))),
            format_bytes(size_counts->rising.size_class / 2),
            format_bytes(size_counts->rising.size_class));
    } else if (frees && is_one_purpose && find_climb(size_counts, &low, &high)) {
        site->kind = CHURN_CLIMBING;
        site->advice =
            temp_format("climbs from %s to %s like a growing buffer: reserve its size, or reuse it",
                        format_bytes(exp2(low)), format_bytes(exp2(high)));
    } else if (site->bytes <= TINY_BYTES * site->objects &&
               site->short_lived >= site->objects / 2) {
        site->kind = CHURN_TINY;
        site->advice = temp_copy(
            is_script
                ? "many small objects that are soon dropped: make fewer, or keep and reuse them"
                : "many tiny short-lived blocks: use the stack, reuse one, or pool them");
    }
}

static int busiest_first(const void *one, const void *other) {
    const struct churn_site *first = one;
    const struct churn_site *second = other;
    int order = COMPARE(second->objects, first->objects);
    return order ? order : grouping_compare(&first->where, &second->where);
}

struct churn churn_begin(const struct pattern *wrappers) {
    struct churn churn = {.tally = NEW(struct churn_tally, 1)};
    churn.tally->sites = (struct sites){.grouping.grain = GRAIN_LINE, .wrappers = wrappers};
    return churn;
}

void churn_add(struct churn *churn, const struct series *process, bool whole_run) {
    const struct view *latest = series_latest(process);
    bool between = !whole_run && process->count > 1;
    double end = between || series_facts(process)->uptime >= 0
                     ? series_length(process)
                     : (double)latest->profile->header.duration / 1e9;
    series_cover(&churn->tally->span, process, between ? series_seconds(process, 0) : 0, end);
    add_dump(churn, latest, 1);
    if (between) {
        add_dump(churn, series_view(process, 0), -1);
    }
}

void churn_finish(struct churn *churn) {
    const struct churn_tally *tally = churn->tally;
    /* Round to the microsecond, which is all that a calendar time in a double holds. */
    churn->seconds = round(1e6 * (tally->span.to - tally->span.from)) / 1e6;
    FOR_EACH (site, churn->sites) {
        churn->objects += fmax(site->objects, 0);
        churn->bytes += fmax(site->bytes, 0);
    }
    size_t kept = 0;
    for (size_t i = 0; i < churn->sites.count; i++) {
        struct churn_site site = churn->sites.items[i];
        if (site.objects > 0 && site.example.stack.view) {
            site.where = tally->sites.grouping.groups.items[i];
            /* A block from before the first dump may have been freed just after it. */
            site.short_lived = fmax(0, fmin(site.short_lived, site.objects));
            site.objects_per_second = churn->seconds > 0 ? site.objects / churn->seconds : 0;
            site.bytes_per_second = churn->seconds > 0 ? site.bytes / churn->seconds : 0;
            site.objects_by_class = tally->by_site.items[i].objects;
            site.thread = thread_vote_winner(&tally->by_site.items[i].threads);
            advise(&site, &tally->by_site.items[i], churn);
            churn->sites.items[kept++] = site;
        }
    }
    churn->sites.count = kept;
    VECTOR_SORT(churn->sites, busiest_first);
}

void churn_free(struct churn *churn) {
    grouping_free(&churn->tally->sites.grouping);
    stack_store_free(&churn->tally->examples);
    free(churn->tally->by_site.items);
    free(churn->tally);
    free(churn->sites.items);
}
