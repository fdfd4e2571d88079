#include "analysis/churn.h"

#include "support/format.h"

#include <math.h>

#define TINY_BYTES 256
#define CLASSES 48
#define CLIMBING_STEPS 6
#define CLIMBING_TOP 12 /* 4 KiB */
/* Below this share of the whole, a site is not worth anyone's time. */
#define WORTHWHILE 0.01

/* `objects` is indexed by log2 of the size class. */
struct size_counts {
    float objects[CLASSES];
    double freed_bytes;
};

struct finding {
    struct churn churn;
    struct sites sites;
    VECTOR(struct size_counts) by_site;
};

const char *churn_kind_name(enum churn_kind kind) {
    return kind == CHURN_TINY ? "tiny" : kind == CHURN_CLIMBING ? "climbing" : "ordinary";
}

static void add_dump(struct finding *finding, const struct view *view, double sign) {
    struct blame *blames = blame_rows(view, finding->sites.wrappers);
    uint32_t *row_sites = sites_of_blames(&finding->sites, view, blames);
    VECTOR_EXTEND(finding->churn.sites, finding->sites.grouping.groups.count);
    VECTOR_EXTEND(finding->by_site, finding->churn.sites.count);
    struct measure objects = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_OBJECTS));
    struct measure bytes = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_SPACE));
    struct measure live = estimate_measure(view, sample_type_name(SAMPLE_INUSE_SPACE));
    struct measure short_lived = estimate_measure(view, sample_type_name(SAMPLE_TEMP_OBJECTS));
    finding->churn.knows_lifetimes |= short_lived.index >= 0;
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        struct churn_site *site = &finding->churn.sites.items[row_sites[i]];
        struct size_counts *size_counts = &finding->by_site.items[row_sites[i]];
        int64_t count = estimate_of_row(row, objects).value;
        double size = sign * (double)estimate_of_row(row, bytes).value;
        site->objects += sign * (double)count;
        site->bytes += size;
        site->short_lived += sign * (double)estimate_of_row(row, short_lived).value;
        size_counts->freed_bytes += size - sign * (double)estimate_of_row(row, live).value;
        int class = view_size_exponent(row);
        size_counts->objects[class < CLASSES ? class : CLASSES - 1] +=
            (float)(sign * (double)count);
        if (sign > 0) {
            sites_offer_example(&site->example, view, row, &blames[i], count);
        }
    }
    free(row_sites);
    free(blames);
}

/* A buffer that doubles allocates about equally often in each class that it passes. One that grows
 * by a fixed step allocates twice as often in each as in the one before, as do sizes that are
 * merely random, so such a buffer cannot be recognised. */
static bool find_climb(const struct size_counts *size_counts, int *low, int *high) {
    for (int top = CLASSES - 1; top >= CLIMBING_TOP; top--) {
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
    if (size_counts->freed_bytes > site->bytes / 3 && find_climb(size_counts, &low, &high)) {
        site->kind = CHURN_CLIMBING;
        site->advice =
            temp_format("climbs from %s to %s like a growing buffer: reserve its size, or reuse it",
                        format_bytes(exp2(low)), format_bytes(exp2(high)));
    } else if (site->bytes <= TINY_BYTES * site->objects &&
               site->short_lived >= site->objects / 2) {
        site->kind = CHURN_TINY;
        site->advice =
            temp_copy("many tiny short-lived blocks: use the stack, reuse one, or pool them");
    }
}

static int busiest_first(const void *one, const void *other) {
    const struct churn_site *first = one;
    const struct churn_site *second = other;
    int order = COMPARE(second->objects, first->objects);
    return order ? order : grouping_compare(&first->where, &second->where);
}

struct churn churn_find(const series_vector *processes, const struct pattern *wrappers,
                        bool whole_run) {
    struct finding finding = {.sites = {.grouping.grain = GRAIN_LINE, .wrappers = wrappers}};
    struct churn *churn = &finding.churn;
    struct time_span span = {0};
    FOR_EACH (process, *processes) {
        bool between = !whole_run && process->count > 1;
        bool dated = profile_number_fact(series_latest(process)->profile, FACT_UPTIME) >= 0;
        double end = between || dated
                         ? series_seconds(process, process->count - 1)
                         : (double)series_latest(process)->profile->header.duration / 1e9;
        series_cover(&span, process, between ? series_seconds(process, 0) : 0, end);
        add_dump(&finding, series_latest(process), 1);
        if (between) {
            add_dump(&finding, &process->dumps[0], -1);
        }
    }
    /* Round to the microsecond, which is all that a calendar time in a double holds. */
    churn->seconds = round(1e6 * (span.to - span.from)) / 1e6;
    FOR_EACH (site, churn->sites) {
        churn->objects += fmax(site->objects, 0);
        churn->bytes += fmax(site->bytes, 0);
    }
    size_t kept = 0;
    for (size_t i = 0; i < churn->sites.count; i++) {
        struct churn_site site = churn->sites.items[i];
        if (site.objects > 0 && site.example.row) {
            site.where = finding.sites.grouping.groups.items[i];
            /* A block from before the first dump may have been freed just after it. */
            site.short_lived = fmax(0, fmin(site.short_lived, site.objects));
            site.objects_per_second = churn->seconds > 0 ? site.objects / churn->seconds : 0;
            site.bytes_per_second = churn->seconds > 0 ? site.bytes / churn->seconds : 0;
            advise(&site, &finding.by_site.items[i], churn);
            churn->sites.items[kept++] = site;
        }
    }
    churn->sites.count = kept;
    VECTOR_SORT(churn->sites, busiest_first);
    grouping_free(&finding.sites.grouping);
    free(finding.by_site.items);
    return finding.churn;
}
