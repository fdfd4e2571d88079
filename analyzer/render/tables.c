#include "render/tables.h"

#include "analysis/thread_vote.h"
#include "render/cells.h"
#include "support/format.h"

#include <inttypes.h>
#include <math.h>

const char *tables_describe(const series_vector *processes) {
    const struct series *first = &processes->items[0];
    const struct dump *facts = series_facts(first);
    const char *command = facts->command;
    const char *text = command ? command : facts->title;
    if (processes->count > 1) {
        return temp_format("%s and %zu more %s", text, processes->count - 1,
                           facts->is_timed ? processes->count > 2 ? "profiles" : "profile"
                           : command       ? processes->count > 2 ? "processes" : "process"
                                           : "files");
    }
    if (command) {
        text = temp_format("%s, pid %" PRId64, text, facts->pid);
    }
    if (command && facts->uptime >= 0) {
        text = temp_format("%s, %s %s", text, facts->is_attached ? "attached for" : "after",
                           format_duration((double)facts->uptime / 1e3));
    }
    if (first->count > 1) {
        text = temp_format("%s, %zu dumps", text, first->count);
    }
    if (facts->is_timed && facts->duration > 0) {
        text = temp_format("%s, for %s", text, format_duration((double)facts->duration / 1e9));
    }
    if (facts->hz > 0) {
        return temp_format("%s, sampled at %" PRId64 " Hz", text, facts->hz);
    }
    int64_t rate = facts->rate;
    return rate == 1  ? temp_format("%s, exact", text)
           : rate > 1 ? temp_format("%s, sampled every %s", text, format_bytes((double)rate))
                      : text;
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
    const struct cell none = {""};
    bool has_callees = !grouping_is_of_threads(top->grain);
    by_cum &= has_callees;
    const char *unit = top->type.unit;
    double total = (double)top->total.value;
    FOR_EACH (entry, top->entries) {
        double flat = (double)entry->flat.value;
        double cum = (double)entry->cum.value;
        if (table_has_room(&table, limit)) {
            VECTOR_PUSH(table.rows, {.cells = {cells_value(flat, unit), cells_share(flat, total),
                                               cells_interval(by_cum ? &exact : &entry->flat, unit),
                                               has_callees ? cells_value(cum, unit) : none,
                                               has_callees ? cells_share(cum, total) : none,
                                               cells_interval(by_cum ? &entry->cum : &exact, unit),
                                               cells_frame(&entry->where)}});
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
        if (!table_has_room(&table, limit)) {
            continue;
        }
        double objects = timed ? site->objects_per_second : site->objects;
        struct table_row row = {
            .cells = {{format_count(objects), objects, STYLE_PLAIN},
                      cells_share(site->objects, churn->objects),
                      cells_value(timed ? site->bytes_per_second : site->bytes, "bytes"),
                      cells_value(site->bytes / site->objects, "bytes"),
                      cells_share(site->short_lived, churn->knows_lifetimes ? site->objects : 0),
                      cells_frame(&site->where)},
            .remark = thread_vote_remark(site->advice, site->thread)};
        if (site->kind != CHURN_ORDINARY) {
            row.cells[5].style = STYLE_DOUBTFUL;
        }
        if (site->kind != CHURN_ORDINARY || site->example.stack.view->shown_depth > 0) {
            row.example = &site->example;
        }
        VECTOR_PUSH(table.rows, row);
    }
    return table;
}

void tables_sum_up_diff(const struct prose *prose, const struct diff *diff) {
    const char *unit = diff->type.unit;
    double old = (double)diff->old_total.value;
    double new = (double)diff->new_total.value;
    size_t significant = 0;
    FOR_EACH (change, diff->sites) {
        significant += change->significant;
    }
    prose_say(prose, STYLE_HEADING, "%s: from %s to %s (%s)", temp_printable(diff->type.type),
              format_value(old, unit), format_value(new, unit), format_change(new - old, unit));
    if (diff->scale != 1) {
        prose_say(prose, STYLE_FAINT, "Old values are multiplied by %.3g, to compare shares.",
                  diff->scale);
    }
    prose_say(prose, STYLE_PLAIN, "Changed by more than sampling noise: %zu of %zu functions.",
              significant, diff->tested);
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
            if (change->significant != significant || !table_has_room(&table, limit)) {
                continue;
            }
            double old = (double)change->old.value;
            enum style style = !significant        ? STYLE_FAINT
                               : change->delta > 0 ? STYLE_BAD
                                                   : STYLE_GOOD;
            VECTOR_PUSH(
                table.rows,
                {.cells = {{format_change(change->delta, unit), change->delta, style},
                           {old == 0 ? "new" : temp_format("%+.0f%%", 100 * change->delta / old),
                            change->delta / fmax(fabs(old), 1), style},
                           cells_value(old, unit),
                           cells_value((double)change->new.value, unit),
                           {significant ? "significant" : "noise", 0, style},
                           cells_frame(&change->where)},
                 .example = &change->example});
        }
    }
    return table;
}
