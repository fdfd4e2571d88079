#include "render/time_text.h"

#include "render/cells.h"
#include "support/format.h"

#include <string.h>

static const char *counted(int64_t count, const char *one, const char *many) {
    return temp_format("%ld %s", count, count == 1 ? one : many);
}

static void tell_of_time(const struct prose *prose, const struct time_spent *spent) {
    const struct time_facts *facts = &spent->facts;
    double user = (double)facts->user / 1e9;
    double kernel = (double)facts->kernel / 1e9;
    if (facts->user >= 0 && facts->kernel >= 0 && spent->seconds > 0) {
        prose_say(prose, STYLE_PLAIN,
                  "On a CPU: %s in the program and %s in the kernel, %s of one CPU.",
                  format_seconds(user), format_seconds(kernel),
                  temp_format("%.0f%%", 100 * (user + kernel) / spent->seconds));
    }
    if (facts->voluntary >= 0 && facts->involuntary >= 0) {
        prose_say(prose, STYLE_PLAIN, "Context switches: %s%ld voluntary and %ld involuntary.",
                  facts->has_all_switches ? "" : "at least ", facts->voluntary, facts->involuntary);
    }
}

static void tell_of_stacks(const struct prose *prose, const struct time_facts *facts) {
    if (facts->stacks < 0 || facts->truncated < 0 || facts->incomplete < 0 || facts->dropped < 0) {
        return;
    }
    bool are_whole = facts->truncated == 0 && facts->incomplete == 0;
    prose_say(
        prose, are_whole ? STYLE_PLAIN : STYLE_DOUBTFUL, "%s, %s lost. %s",
        counted(facts->stacks, "sample", "samples"),
        facts->dropped > 0 ? temp_format("and %ld", facts->dropped) : "none",
        facts->stacks == 0 ? "So the profile has no stacks."
        : are_whole
            ? "Every stack is whole."
            : temp_format(
                  "Stacks that lack their outer frames: %ld [truncated] and %ld [incomplete].",
                  facts->truncated, facts->incomplete));
}

void time_text_sum_up(const struct prose *prose, const struct time_spent *spent) {
    const struct time_facts *facts = &spent->facts;
    const struct top *top = &spent->functions;
    const char *threads = facts->threads > 0
                              ? temp_format(", by %s", counted(facts->threads, "thread", "threads"))
                              : "";
    prose_say(prose, STYLE_HEADING, "%s: %s in all%s%s", temp_printable(top->type.type),
              format_value((double)top->total.value, top->type.unit), threads,
              facts->processes > 1 ? temp_format(" of %ld processes", facts->processes) : "");
    tell_of_time(prose, spent);
    tell_of_stacks(prose, facts);
    if (facts->most_hz > 0) {
        prose_say(
            prose, STYLE_FAINT,
            "Many threads were short, so new ones were sampled at up to %ld Hz. --hz keeps one rate.",
            facts->most_hz);
    }
    if (!facts->is_kernel_sampled && facts->kernel > 0) {
        prose_say(prose, STYLE_FAINT,
                  strcmp(top->type.unit, "count") == 0
                      ? "Events in the kernel are left out. Root can sample them."
                      : "Time in the kernel is measured, and has no stacks. Root can sample it.");
    }
}

static struct table table_of_sites(const struct time_spent *spent, const time_site_vector *sites,
                                   const char *title, size_t limit) {
    const struct value_type *type = &spent->functions.type;
    struct table table = {.columns = {{temp_printable(type->type)},
                                      {"share"},
                                      {"95% interval", .optional = true},
                                      {"state", .is_text = true},
                                      {title, .is_text = true}}};
    FOR_EACH (site, *sites) {
        double value = (double)site->spent.value;
        if (value != 0 && table_has_room(&table, limit)) {
            VECTOR_PUSH(table.rows,
                        {.cells = {cells_value(value, type->unit),
                                   cells_share(value, (double)spent->functions.total.value),
                                   cells_interval(&site->spent, type->unit),
                                   {site->state ? site->state : ""},
                                   cells_frame(&site->where)}});
        }
    }
    return table;
}

void time_text_states(const struct prose *prose, const struct time_spent *spent, size_t limit) {
    const struct top *states = &spent->states;
    const char *list = "";
    FOR_EACH (entry, states->entries) {
        double value = (double)entry->flat.value;
        list = temp_format("%s%s%s %s (%s)", list, *list ? ", " : "", grouping_title(&entry->where),
                           format_value(value, states->type.unit),
                           format_share(value, (double)states->total.value));
    }
    if (*list) {
        prose_break(prose);
        prose_say(prose, STYLE_HEADING, "By state: %s", list);
        prose_table(prose, table_of_sites(spent, &spent->sites, "site", limit));
    }
}

void time_text_allocator(const struct prose *prose, const struct time_spent *spent, size_t limit) {
    const struct top *top = &spent->functions;
    double total = (double)top->total.value;
    double value = (double)spent->allocating.value;
    if (total == 0 || spent->facts.stacks == 0) {
        return;
    }
    prose_break(prose);
    if (value == 0) {
        prose_say(prose, STYLE_PLAIN, "No sample was inside malloc or free.");
        return;
    }
    struct interval interval = estimate_interval(&spent->allocating, ESTIMATE_Z_95);
    prose_say(prose, STYLE_HEADING, "Inside malloc and free: %s, which is %s (%s to %s)",
              format_value(value, top->type.unit), format_share(value, total),
              format_share(interval.low, total),
              format_share(interval.high < total ? interval.high : total, total));
    prose_table(prose, table_of_sites(spent, &spent->allocators, "caller", limit));
}
