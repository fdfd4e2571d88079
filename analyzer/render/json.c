#include "render/json.h"

#include "analysis/curve.h"
#include "model/root.h"
#include "render/json_parts.h"
#include "render/leak_table.h"
#include "render/resident_text.h"

#include <math.h>

static json_t *rounded_integer(double value) {
    return json_integer(estimate_round(value));
}

static json_t *real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_of_top(const struct top *top, size_t limit) {
    json_t *sites = json_array();
    for (size_t i = 0; i < top->entries.count && i < limit; i++) {
        const struct top_entry *entry = &top->entries.items[i];
        struct frame where = entry->where;
        const char *thread = NULL;
        if (grouping_is_of_threads(top->grain)) {
            thread = where.function;
            where.function = "";
        }
        json_parts_add_site(
            sites, &where,
            json_pack("{ss*sIsIsoso}", top->grain == GRAIN_STATE ? "state" : "thread", thread,
                      "flat", (json_int_t)entry->flat.value, "cum", (json_int_t)entry->cum.value,
                      "flat_interval", json_parts_interval(&entry->flat), "cum_interval",
                      json_parts_interval(&entry->cum)));
    }
    return json_pack("{sssssIsoso}", "sample_type", temp_printable(top->type.type), "unit",
                     temp_printable(top->type.unit), "total", (json_int_t)top->total.value,
                     "total_interval", json_parts_interval(&top->total), "sites", sites);
}

void json_print_top(const struct top *top, size_t limit) {
    json_parts_print(json_of_top(top, limit));
}

/* A point in the middle of a level stretch says nothing, and is left out. */
static json_t *history(const struct leak *leak) {
    struct curve curve = curve_of_holdings(&leak->holdings);
    json_t *pairs = json_array();
    FOR_EACH (point, curve.points) {
        double bytes = round(point->live.bytes);
        if (point == curve.points.items || point == curve_last(&curve) ||
            bytes != round(point[-1].live.bytes) || bytes != round(point[1].live.bytes)) {
            json_array_append_new(
                pairs, json_pack("[oo]", rounded_integer(floor(1e3 * point->seconds + 0.01)),
                                 rounded_integer(bytes)));
        }
    }
    free(curve.points.items);
    return pairs;
}

static json_t *rounded_if(bool is_known, double value) {
    return is_known ? rounded_integer(value) : json_null();
}

static json_t *integer_if(bool is_known, int64_t value) {
    return is_known ? json_integer(value) : json_null();
}

static json_t *reach_figures(const struct reach *reach) {
    json_t *names = reach->is_known ? json_array() : json_null();
    json_t *holders = reach->is_known ? json_array() : json_null();
    for (size_t i = 0; i < REACH_MOST_HOLDERS && reach->holders[i].root; i++) {
        const struct holder *holder = &reach->holders[i];
        json_array_append_new(names, json_string(root_name(holder->root)));
        json_array_append_new(holders, json_pack("{ss ss? sI}", "root", root_describe(holder->root),
                                                 "by_way_of", holder->by_way_of, "bytes",
                                                 (json_int_t)holder->bytes));
    }
    return json_pack("{so so so so so so so}", "unreachable_bytes",
                     integer_if(reach->is_known, reach->bytes.value), "unreachable_objects",
                     integer_if(reach->is_known, reach->objects.value), "unreachable_interval",
                     reach->is_known ? json_parts_interval(&reach->bytes) : json_null(),
                     "indirect_bytes", integer_if(reach->is_known, reach->lost_holder.bytes),
                     "indirect_objects", integer_if(reach->is_known, reach->indirect_objects),
                     "held_by", names, "holders", holders);
}

static json_t *scan_figures(const struct scan_totals *totals) {
    bool is_known = totals->scanned > 0;
    const char *coverage = !is_known              ? totals->is_unknown ? SCAN_UNKNOWN : NULL
                           : reach_is_all(totals) ? SCAN_COMPLETE
                                                  : SCAN_AT_LEAST;
    return json_pack("{ss? so so so so}", "scan", coverage, "unreachable_bytes",
                     integer_if(is_known, totals->bytes), "unreachable_objects",
                     integer_if(is_known, totals->objects), "heap_bytes",
                     integer_if(is_known, totals->heap_bytes), "heap_objects",
                     integer_if(is_known, totals->heap_objects));
}

static json_t *joined(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) != 0) {
        memory_exhausted();
    }
    return object;
}

static const struct example *example_of(const struct leak *leak) {
    return leak->reach.objects.value > 0 ? &leak->lost_example : &leak->example;
}

static json_t *leak_figures(struct json_stacks *stacks, const struct leak *leak) {
    const struct judgement *judgement = &leak->judgement;
    bool has_grown = judgement->verdict == VERDICT_GROWING && !judgement->is_by_births;
    return json_pack(
        "{ss? ss so ss sb sI so so so so so so ss so sI so so}", "thread", leak->thread, "kind",
        leak->kind == SITE_HEAP ? "heap" : SITE_KIND_NAMES[leak->kind], "count",
        integer_if(leak->kind != SITE_HEAP, leak->pieces), "verdict",
        judgement_verdict_name(judgement->verdict), "until_shutdown", judgement->until_shutdown,
        "live_bytes", (json_int_t)leak->live.value, "live_interval",
        json_parts_interval(&leak->live), "samples", rounded_integer(leak->live.samples),
        "bytes_per_minute",
        rounded_if(judgement->verdict != VERDICT_UNCLEAR, judgement->bytes_per_minute),
        "grown_bytes", rounded_if(has_grown, judgement->grown_bytes), "growing_since_ms",
        rounded_if(has_grown, 1e3 * judgement->began), "doubling_seconds",
        real(judgement_doubling_seconds(judgement)), "evidence", judgement->evidence,
        "settling_rate", rounded_if(judgement->settling_rate, (double)judgement->settling_rate),
        "never_freed_bytes", (json_int_t)leak->never_freed, "history", history(leak), "stack",
        json_parts_stack(stacks, example_of(leak)));
}

static json_t *kernels_figures(const struct resident_reading *reading) {
    json_t *object = json_object();
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        json_object_set_new(
            object, RESIDENT_FACTS[figure],
            integer_if(resident_knows(reading, figure), (int64_t)reading->bytes[figure]));
    }
    return object;
}

static json_t *resident_figures(const struct resident_gap *gap) {
    static const char *const directions[] = {
        [GAP_MORE_RESIDENT] = "more", [GAP_LESS_RESIDENT] = "less"};
    static const char *const parts[RESIDENT_FIGURES] = {
        [RESIDENT_ANONYMOUS] = "anonymous", [RESIDENT_FILE] = "file", [RESIDENT_SHARED] = "shared"};
    static const char *const trends[] = {
        [TREND_LEVEL] = "level", [TREND_GROWING] = "growing", [TREND_CHANGED] = "changed"};
    if (gap->reading.known == 0) {
        return json_null();
    }
    json_t *pairs = json_array();
    FOR_EACH (point, gap->history) {
        json_array_append_new(pairs, json_pack("[oo]", rounded_integer(1e3 * point->seconds),
                                               rounded_integer(point->resident)));
    }
    bool has_trend = gap->trend != TREND_UNKNOWN;
    return joined(kernels_figures(&gap->reading),
                  json_pack("{so so so ss? ss? ss? so so ss? so}", "pid",
                            integer_if(gap->pid >= 0, gap->pid), "live_bytes",
                            rounded_integer(gap->live_bytes), "mapped_bytes",
                            rounded_integer(gap->mapped_bytes), "gap", directions[gap->direction],
                            "part", parts[gap->part], "trend", trends[gap->trend], "trend_bytes",
                            rounded_if(has_trend, gap->trend_bytes), "trend_ms",
                            rounded_if(has_trend, 1e3 * gap->trend_seconds), "summary",
                            resident_text_describe(gap), "history", pairs));
}

void json_print_leaks(const struct leaks *leaks, size_t limit) {
    struct json_stacks stacks = json_parts_begin_stacks();
    leak_order order = leaks_lost_first(leaks);
    order.count = order.count < limit ? order.count : limit;
    FOR_EACH (leak, order) {
        json_parts_expect_stack(&stacks, example_of(*leak));
    }
    allowance_settle(&stacks.allowance);
    json_t *sites = json_array();
    /* Scripts add up `sites`, and the stacks of a few threads would swamp a heap. */
    json_t *others = json_array();
    FOR_EACH (leak, order) {
        bool is_site = (*leak)->kind == SITE_HEAP || (*leak)->judgement.verdict == VERDICT_GROWING;
        json_parts_add_site(is_site ? sites : others, &(*leak)->where,
                            joined(leak_figures(&stacks, *leak), reach_figures(&(*leak)->reach)));
    }
    free(order.items);
    json_parts_free_stacks(&stacks);
    json_t *doubts = json_array();
    if (leaks->resident.direction == GAP_MORE_RESIDENT) {
        json_array_append_new(doubts, json_string(resident_text_describe(&leaks->resident)));
    }
    for (const char *lines = leak_table_doubts(leaks), *line; (line = table_next_line(&lines));) {
        json_array_append_new(doubts, json_string(line));
    }
    json_parts_print(joined(
        scan_figures(&leaks->holdings.scan),
        json_pack("{so so sI sI sb sI sI so so so}", "earlier_heap_bytes",
                  integer_if(leaks->blind_spots.is_attached, leaks->blind_spots.earlier_bytes),
                  "resident", resident_figures(&leaks->resident), "growing",
                  (json_int_t)leaks->growing, "unclear", (json_int_t)leaks->unclear, "after_exit",
                  leaks->after_exit, "suppressed_bytes",
                  (json_int_t)leaks->holdings.suppressed_bytes, "runtime_bytes",
                  (json_int_t)leaks->holdings.runtime_bytes, "doubts", doubts, "sites", sites,
                  "other_sites", others)));
}

void json_print_churn(const struct churn *churn, size_t limit) {
    struct json_stacks stacks = json_parts_begin_stacks();
    for (size_t i = 0; i < churn->sites.count && i < limit; i++) {
        json_parts_expect_stack(&stacks, &churn->sites.items[i].example);
    }
    allowance_settle(&stacks.allowance);
    json_t *sites = json_array();
    double timed = churn->seconds > 0 ? 1 : NAN;
    for (size_t i = 0; i < churn->sites.count && i < limit; i++) {
        const struct churn_site *site = &churn->sites.items[i];
        json_parts_add_site(
            sites, &site->where,
            json_pack("{ss? so so so so so so ss ss so}", "thread", site->thread, "allocations",
                      rounded_integer(site->objects), "bytes", rounded_integer(site->bytes),
                      "allocations_per_second", real(timed * site->objects_per_second),
                      "bytes_per_second", real(timed * site->bytes_per_second), "mean_size",
                      real(site->bytes / site->objects), "short_lived_share",
                      real(churn->knows_lifetimes ? site->short_lived / site->objects : NAN),
                      "kind", churn_kind_name(site->kind), "advice", site->advice, "stack",
                      json_parts_stack(&stacks, &site->example)));
    }
    json_parts_free_stacks(&stacks);
    json_parts_print(json_pack("{sosososo}", "seconds", real(timed * churn->seconds), "allocations",
                               rounded_integer(churn->objects), "bytes",
                               rounded_integer(churn->bytes), "sites", sites));
}

void json_print_diff(const struct diff *diff, size_t limit) {
    json_t *sites = json_array();
    for (size_t i = 0; i < diff->sites.count && i < limit; i++) {
        const struct change *change = &diff->sites.items[i];
        json_parts_add_site(sites, &change->where,
                            json_pack("{sosbsIsI}", "delta", rounded_integer(change->delta),
                                      "significant", change->significant, "old",
                                      (json_int_t)change->old.value, "new",
                                      (json_int_t)change->new.value));
    }
    json_parts_print(json_pack("{sssssIsIsoso}", "sample_type", temp_printable(diff->type.type),
                               "unit", temp_printable(diff->type.unit), "old_total",
                               (json_int_t)diff->old_total.value, "new_total",
                               (json_int_t)diff->new_total.value, "scale", real(diff->scale),
                               "sites", sites));
}

void json_print_budgets(const struct budget *budgets, size_t count) {
    json_t *list = json_array();
    bool passed = true;
    for (const struct budget *budget = budgets; budget < budgets + count; budget++) {
        json_t *sites = json_array();
        for (size_t i = 0; i < budget->culprit_count; i++) {
            json_parts_add_site(
                sites, &budget->culprits[i].where,
                json_pack("{so}", "value", rounded_integer(budget->culprits[i].value)));
        }
        passed &= budget->outcome != BUDGET_EXCEEDED;
        json_array_append_new(list, json_pack("{sssssososbso}", "budget", budget->name,
                                              "sample_type", temp_printable(budget->type.type),
                                              "limit", rounded_integer(budget->limit), "actual",
                                              rounded_integer(budget->actual), "exceeded",
                                              budget->outcome == BUDGET_EXCEEDED, "sites", sites));
    }
    json_parts_print(json_pack("{sbso}", "passed", passed, "budgets", list));
}
