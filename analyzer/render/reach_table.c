#include "render/reach_table.h"

#include "model/root.h"
#include "render/cells.h"
#include "support/format.h"

#include <inttypes.h>

/* A root that holds less than this share of a site's bytes is not worth the words. */
#define SMALLEST_NAMED_SHARE 0.1

static const char *blocks(int64_t count) {
    return temp_format("%" PRId64 " block%s", count, count == 1 ? "" : "s");
}

const char *reach_table_summary(const struct scan_totals *totals) {
    if (totals->scanned == 0) {
        return totals->is_unknown ? "Unreachable: unknown, since the heap could not be walked."
                                  : NULL;
    }
    const char *found =
        temp_format("%s in %s", format_bytes((double)totals->bytes), blocks(totals->objects));
    const char *heap = temp_format("%s in %s", format_bytes((double)totals->heap_bytes),
                                   blocks(totals->heap_objects));
    const char *left_out = totals->left_out.value > 0
                               ? temp_format(" A further %s is suppressed or filtered out.",
                                             format_bytes((double)totals->left_out.value))
                               : "";
    if (!reach_is_all(totals)) {
        return temp_format("Unreachable: %s. Only %s could be judged.%s",
                           totals->objects > 0 ? temp_format("at least %s", found) : "none found",
                           heap, left_out);
    }
    return temp_format("Unreachable: %s, of %s.%s", totals->objects > 0 ? found : "nothing", heap,
                       left_out);
}

static const char *way_of(const struct leak *leak, const struct holder *holder) {
    return holder->by_way_of != leak->where.function ? holder->by_way_of : NULL;
}

const char *reach_table_describe_loss(const struct leak *leak) {
    const struct reach *reach = &leak->reach;
    const char *way = way_of(leak, &reach->lost_holder);
    const char *holders = way ? temp_format("lost blocks from `%s`", way) : "other lost blocks";
    if (reach->indirect_objects <= 0) {
        return "lost directly";
    }
    return reach_is_lost_directly(reach)
               ? temp_format("%s lost directly; the rest are held by %s",
                             blocks(reach->objects.value - reach->indirect_objects), holders)
               : temp_format("lost indirectly: held by %s", holders);
}

struct table reach_table_of_lost(const struct leaks *leaks, size_t limit) {
    const struct scan_totals *totals = &leaks->holdings.scan;
    struct table table = {.columns = {{"unreachable"},
                                      {"95% interval", .optional = true},
                                      {"blocks"},
                                      {totals->lacks_stacks ? "size" : "site", .is_text = true}}};
    leak_order order = leaks_lost_first(leaks);
    struct estimate listed = {0};
    FOR_EACH (leak, order) {
        const struct reach *reach = &(*leak)->reach;
        estimate_add(&listed, &reach->bytes);
        if (reach->objects.value > 0 && table_has_room(&table, limit)) {
            VECTOR_PUSH(table.rows,
                        {.cells = {cells_value((double)reach->bytes.value, "bytes"),
                                   cells_interval(&reach->bytes, "bytes"),
                                   cells_value((double)reach->objects.value, "count"),
                                   cells_frame(&(*leak)->where)},
                         .remark = reach_table_describe_loss(*leak),
                         .example = totals->lacks_stacks ? NULL : &(*leak)->lost_example});
        }
    }
    free(order.items);
    if (!totals->is_lower_bound &&
        estimate_interval(&listed, ESTIMATE_Z_95).high < (double)totals->bytes) {
        table_add_line(
            &table.footnotes,
            temp_format("About %s of the unreachable blocks have no stack: they were not sampled, "
                        "or are from before a fork. HEAPPROF_RATE=1 samples every block.",
                        format_bytes((double)(totals->bytes - listed.value))));
    }
    return table;
}

struct held_part {
    const struct leak *leak;
    const struct holder *holder;
};

static int largest_first(const void *one, const void *other) {
    const struct held_part *first = one;
    const struct held_part *second = other;
    int order = COMPARE(second->holder->bytes, first->holder->bytes);
    return order ? order : COMPARE(first->holder, second->holder);
}

struct table reach_table_of_held(const struct leaks *leaks, size_t limit) {
    VECTOR(struct held_part) parts = {0};
    FOR_EACH (leak, leaks->sites) {
        for (size_t i = 0; i < REACH_MOST_HOLDERS && leak->reach.holders[i].root; i++) {
            VECTOR_PUSH(parts, {leak, &leak->reach.holders[i]});
        }
    }
    VECTOR_SORT(parts, largest_first);
    struct table table = {
        .columns = {{"held"}, {"size", .is_text = true}, {"reachable through", .is_text = true}}};
    FOR_EACH (part, parts) {
        if (table_has_room(&table, limit)) {
            VECTOR_PUSH(table.rows, {.cells = {cells_value((double)part->holder->bytes, "bytes"),
                                               cells_frame(&part->leak->where),
                                               {root_describe(part->holder->root)}}});
        }
    }
    free(parts.items);
    return table;
}

const char *reach_table_describe(const struct leak *leak) {
    const struct reach *reach = &leak->reach;
    double live = (double)leak->live.value;
    double lost = (double)reach->bytes.value;
    const char *words = reach->objects.value <= 0 ? NULL
                        : lost >= live            ? "unreachable"
                                       : temp_format("%s unreachable", format_share(lost, live));
    for (size_t i = 0; i < REACH_MOST_HOLDERS && reach->holders[i].root; i++) {
        const struct holder *holder = &reach->holders[i];
        double bytes = (double)holder->bytes;
        if (i > 0 && bytes < SMALLEST_NAMED_SHARE * live) {
            break;
        }
        const char *way = way_of(leak, holder);
        words =
            temp_format("%s%s%s%sthrough %s%s", words ? words : "", words ? "; " : "",
                        bytes < 0.995 * live ? temp_format("%s ", format_share(bytes, live)) : "",
                        i == 0 ? "reachable " : "", root_describe(holder->root),
                        way ? temp_format(", then blocks from `%s`", way) : "");
    }
    return words;
}
