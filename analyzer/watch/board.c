#include "watch/board.h"

#include "base/text.h"
#include "render/cells.h"
#include "render/leak_table.h"
#include "render/resident_text.h"
#include "render/sparkline.h"
#include "support/format.h"

#include <math.h>

static bool grows(const struct watched_site *site) {
    return site->leak && site->leak->judgement.verdict == VERDICT_GROWING;
}

/* Megabytes of idle stacks would otherwise come before most of the heap. */
static bool is_idle_mapping(const struct watched_site *site) {
    return site->leak && site->leak->kind != SITE_HEAP && !grows(site);
}

static const struct watched_site *site_at(const void *place) {
    return *(const struct watched_site *const *)place;
}

static int by_size(const void *one, const void *other) {
    const struct watched_site *first = site_at(one);
    const struct watched_site *second = site_at(other);
    int order = COMPARE(is_idle_mapping(first), is_idle_mapping(second));
    order = order ? order : COMPARE(second->bytes, first->bytes);
    order = order ? order : COMPARE(second->allocations_per_second, first->allocations_per_second);
    return order ? order : grouping_compare(&first->where, &second->where);
}

static double pace_of(const struct watched_site *site) {
    return grows(site) ? site->leak->judgement.bytes_per_minute : -INFINITY;
}

static int by_growth(const void *one, const void *other) {
    int order = COMPARE(pace_of(site_at(other)), pace_of(site_at(one)));
    return order ? order : by_size(one, other);
}

static int by_allocations(const void *one, const void *other) {
    int order =
        COMPARE(site_at(other)->allocations_per_second, site_at(one)->allocations_per_second);
    return order ? order : by_size(one, other);
}

void board_sort(struct sighting *sighting, enum board_order order) {
    VECTOR_SORT(sighting->order, order == ORDER_BY_GROWTH ? by_growth
                                 : order == ORDER_BY_SIZE ? by_size
                                                          : by_allocations);
}

size_t board_column_of(enum board_order order) {
    static const size_t columns[] = {
        [ORDER_BY_SIZE] = 1, [ORDER_BY_GROWTH] = 2, [ORDER_BY_ALLOCATIONS] = 3};
    return columns[order];
}

const char *board_title_of(const struct watched_site *site) {
    const char *title = grouping_title(&site->where);
    return site->leak && site->leak->kind != SITE_HEAP
               ? temp_format("%s  (%ss)", title, SITE_KIND_NAMES[site->leak->kind])
               : title;
}

static const char *draw_curve(const struct watched_site *site) {
    struct curve curve = curve_of_holdings(&site->holdings);
    const char *line = sparkline_draw(
        &curve, site->leak ? leak_table_curve_start(site->leak, &curve) : 0, grows(site));
    free(curve.points.items);
    return line;
}

static struct table_row row_of(const struct watched_site *site) {
    const struct judgement *judgement = site->leak ? &site->leak->judgement : NULL;
    bool is_heap = !site->leak || site->leak->kind == SITE_HEAP;
    return (struct table_row){
        .cells = {judgement ? leak_table_verdict(judgement) : (struct cell){"-", 0, STYLE_FAINT},
                  cells_value(site->bytes, "bytes"),
                  judgement ? leak_table_pace_cell(judgement) : cells_value(0, "bytes"),
                  is_heap ? cells_value(site->allocations_per_second, "count") : (struct cell){"-"},
                  {draw_curve(site)},
                  {board_title_of(site)}}};
}

struct table board_table(const struct sighting *sighting, size_t first, size_t count) {
    struct table table = {.columns = {{"verdict", .is_text = true},
                                      {"live"},
                                      {"a minute"},
                                      {"allocs/s"},
                                      {"over time", .is_text = true},
                                      {"site", .is_text = true}}};
    for (size_t i = first; i < sighting->sites.count && i - first < count; i++) {
        VECTOR_PUSH(table.rows, row_of(sighting->order.items[i]));
    }
    return table;
}

struct cell board_verdict(const struct sighting *sighting) {
    const struct leaks *leaks = &sighting->leaks;
    bool has_doubts = leak_table_doubts(leaks) || leaks->resident.direction == GAP_MORE_RESIDENT;
    return (struct cell){leaks->sites.count == 0
                             ? "No site holds any sampled memory."
                             : temp_format("Growing sites: %zu. Unclear: %zu. Bounded: %zu.",
                                           leaks->growing, leaks->unclear,
                                           leaks->sites.count - leaks->growing - leaks->unclear),
                         0,
                         leaks->growing > 0 ? STYLE_BAD
                         : has_doubts       ? STYLE_DOUBTFUL
                                            : STYLE_PLAIN};
}

const char *board_doubts(const struct lookout *lookout) {
    const char *lines = NULL;
    if (*lookout->trouble) {
        table_add_line(&lines, temp_format("Not up to date: %s", lookout->trouble));
    }
    const struct sighting *sighting = lookout->sighting;
    if (!sighting) {
        return lines;
    }
    FOR_EACH (remark, sighting->remarks.texts) {
        const char *warning = text_after_prefix(*remark, WARNING_PREFIX);
        if (warning) {
            table_add_line(&lines, temp_format("Warning: %s", temp_printable(warning)));
        }
    }
    const char *gap = resident_text_describe(&sighting->leaks.resident);
    if (gap) {
        table_add_line(&lines, gap);
    }
    const char *more = leak_table_blind_spots(&sighting->leaks);
    for (const char *line; (line = table_next_line(&more));) {
        table_add_line(&lines, line);
    }
    return lines;
}
