#include "render/tables.h"

#include "render/stack.h"
#include "support/format.h"

#include <inttypes.h>
#include <math.h>

const char *tables_describe(const series_vector *processes) {
    const struct series *first = &processes->items[0];
    const struct profile *profile = series_latest(first)->profile;
    const char *command = profile_fact(profile, FACT_COMMAND);
    const char *text = command ? temp_printable(command) : profile->title;
    if (processes->count > 1) {
        return temp_format("%s and %zu more %s", text, processes->count - 1,
                           command ? processes->count > 2 ? "processes" : "process" : "files");
    }
    if (command) {
        text = temp_format(
            "%s, pid %" PRId64 ", after %s", text, profile_number_fact(profile, FACT_PID),
            format_seconds(fmax(0, (double)profile_number_fact(profile, FACT_UPTIME)) / 1e3));
    }
    if (first->count > 1) {
        text = temp_format("%s, %zu dumps", text, first->count);
    }
    int64_t rate = profile_rate(profile);
    return rate == 1  ? temp_format("%s, exact", text)
           : rate > 1 ? temp_format("%s, sampled every %s", text, format_bytes((double)rate))
                      : text;
}

const char *tables_interval(const struct estimate *estimate, const char *unit) {
    struct interval interval = estimate_interval(estimate, ESTIMATE_Z_95);
    return estimate_is_exact(estimate) ? EMPTY_STRING
                                       : temp_format("%s to %s", format_value(interval.low, unit),
                                                     format_value(interval.high, unit));
}

static struct cell value_cell(double value, const char *unit) {
    return (struct cell){format_value(value, unit), value, STYLE_PLAIN};
}

static struct cell share_cell(double part, double whole) {
    return (struct cell){format_share(part, whole), whole != 0 ? part / whole : 0, STYLE_PLAIN};
}

static struct cell interval_cell(const struct estimate *estimate, const char *unit) {
    return (struct cell){tables_interval(estimate, unit), (double)estimate->value, STYLE_FAINT};
}

static struct cell frame_cell(const struct frame *where) {
    return (struct cell){grouping_title(where), 0, STYLE_PLAIN};
}

/* Returns whether there is room for another row. If not, counts the row as left out. */
static bool has_room_for_row(struct table *table, size_t limit) {
    table->left_out += table->rows.count >= limit;
    return table->rows.count < limit;
}

struct table tables_of_top(const struct top *top, bool by_cum, size_t limit) {
    const struct column interval = {"95% interval", .optional = true};
    struct table table = {.columns = {{"flat"},
                                      {"flat%"},
                                      interval,
                                      {"cum"},
                                      {"cum%"},
                                      interval,
                                      {grouping_grain_name(top->grain), .is_text = true}}};
    const struct estimate exact = {0};
    const char *unit = top->type.unit;
    double total = (double)top->total.value;
    FOR_EACH (entry, top->entries) {
        double flat = (double)entry->flat.value;
        double cum = (double)entry->cum.value;
        if (has_room_for_row(&table, limit)) {
            VECTOR_PUSH(table.rows, {.cells = {value_cell(flat, unit), share_cell(flat, total),
                                               interval_cell(by_cum ? &exact : &entry->flat, unit),
                                               value_cell(cum, unit), share_cell(cum, total),
                                               interval_cell(by_cum ? &entry->cum : &exact, unit),
                                               frame_cell(&entry->where)}});
        }
    }
    return table;
}

struct table tables_of_leaks(const struct leaks *leaks, size_t limit) {
    static const enum style styles[] = {[VERDICT_GROWING] = STYLE_BAD,
                                        [VERDICT_UNCLEAR] = STYLE_DOUBTFUL,
                                        [VERDICT_BOUNDED] = STYLE_GOOD};
    struct table table = {.columns = {{"verdict", .is_text = true},
                                      {"live"},
                                      {"95% interval", .optional = true},
                                      {"a minute"},
                                      {"site", .is_text = true}}};
    for (unsigned verdict = 0; verdict < COUNT_OF(styles); verdict++) {
        FOR_EACH (leak, leaks->sites) {
            if (leak->judgement.verdict != verdict || !has_room_for_row(&table, limit)) {
                continue;
            }
            double growth = leak->judgement.bytes_per_minute;
            struct table_row row = {
                .cells = {{verdict_name(verdict), -(double)verdict, styles[verdict]},
                          value_cell((double)leak->history.live.value, "bytes"),
                          interval_cell(&leak->history.live, "bytes"),
                          {verdict == VERDICT_UNCLEAR ? "?" : format_change(growth, "bytes"),
                           growth, STYLE_PLAIN},
                          frame_cell(&leak->where)},
                .remark = leak->judgement.evidence};
            stack_fill(&row, &leak->example);
            stack_note_missing_names(&table, &leak->example);
            VECTOR_PUSH(table.rows, row);
        }
    }
    return table;
}

struct table tables_of_never_freed(const struct leaks *leaks, size_t limit) {
    struct table table = {.columns = {{"never freed"}, {"site", .is_text = true}}};
    FOR_EACH (leak, leaks->sites) {
        if (leak->never_freed > 0 && has_room_for_row(&table, limit)) {
            VECTOR_PUSH(table.rows, {.cells = {value_cell((double)leak->never_freed, "bytes"),
                                               frame_cell(&leak->where)}});
        }
    }
    return table;
}

struct table tables_of_churn(const struct churn *churn, size_t limit) {
    bool timed = churn->seconds > 0;
    struct table table = {.columns = {{timed ? "allocs/s" : "allocs"},
                                      {"share", .optional = true},
                                      {timed ? "bytes/s" : "bytes"},
                                      {"mean size"},
                                      {"short-lived"},
                                      {"site", .is_text = true}}};
    FOR_EACH (site, churn->sites) {
        if (!has_room_for_row(&table, limit)) {
            continue;
        }
        double objects = timed ? site->objects_per_second : site->objects;
        struct table_row row = {
            .cells = {{format_count(objects), objects, STYLE_PLAIN},
                      share_cell(site->objects, churn->objects),
                      value_cell(timed ? site->bytes_per_second : site->bytes, "bytes"),
                      value_cell(site->bytes / site->objects, "bytes"),
                      share_cell(site->short_lived, churn->knows_lifetimes ? site->objects : 0),
                      frame_cell(&site->where)},
            .remark = site->advice};
        if (site->kind != CHURN_ORDINARY) {
            row.cells[5].style = STYLE_DOUBTFUL;
        }
        if (site->kind != CHURN_ORDINARY || site->example.view->shown_depth > 0) {
            stack_fill(&row, &site->example);
            stack_note_missing_names(&table, &site->example);
        }
        VECTOR_PUSH(table.rows, row);
    }
    return table;
}

struct table tables_of_diff(const struct diff *diff, size_t limit) {
    struct table table = {.columns = {{"delta"},
                                      {"change", .optional = true},
                                      {"old"},
                                      {"new"},
                                      {"verdict", .is_text = true},
                                      {"function", .is_text = true}}};
    const char *unit = diff->type.unit;
    for (int significant = 1; significant >= 0; significant--) {
        FOR_EACH (change, diff->sites) {
            if (change->significant != significant || !has_room_for_row(&table, limit)) {
                continue;
            }
            double old = (double)change->old.value;
            enum style style = !significant        ? STYLE_FAINT
                               : change->delta > 0 ? STYLE_BAD
                                                   : STYLE_GOOD;
            VECTOR_PUSH(
                table.rows,
                {.cells = {{format_change(change->delta, unit), change->delta, style},
                           {old == 0 ? "new" : temp_format("%+.0f%%", 100 * change->delta / old), 0,
                            style},
                           value_cell(old, unit),
                           value_cell((double)change->new.value, unit),
                           {significant ? "significant" : "noise", 0, style},
                           frame_cell(&change->where)}});
        }
    }
    return table;
}
