#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/tables.h"
#include "support/format.h"

static void print(const struct diff *diff, size_t limit) {
    const char *unit = diff->type.unit;
    double old = (double)diff->old_total.value;
    double new = (double)diff->new_total.value;
    size_t significant = 0;
    FOR_EACH (change, diff->sites) {
        significant += change->significant;
    }
    terminal_paragraph(STYLE_HEADING, "%s: from %s to %s (%s)", temp_printable(diff->type.type),
                       format_value(old, unit), format_value(new, unit),
                       format_change(new - old, unit));
    if (diff->scale != 1) {
        terminal_paragraph(STYLE_FAINT, "Old values are multiplied by %.3g, to compare shares.",
                           diff->scale);
    }
    terminal_paragraph(STYLE_PLAIN, "Changed by more than sampling noise: %zu of %zu functions.",
                       significant, diff->tested);
    table_print(tables_of_diff(diff, limit));
}

static enum status work(const struct request *request, const struct dataset *dataset) {
    size_t limit;
    if (!options_limit(request, 20, &limit)) {
        return STATUS_ERROR;
    }
    struct diff diff = diff_compute(series_latest(&dataset->processes.items[0]),
                                    series_latest(&dataset->processes.items[1]), dataset->type,
                                    &dataset->wrappers, options_value(request, OPTION_NORMALIZE));
    (options_value(request, OPTION_JSON) ? json_print_diff : print)(&diff, limit);
    free(diff.sites.items);
    return STATUS_DONE;
}

static enum status run(const struct request *request) {
    return inputs_run(request, DATASET_PAIR, work);
}

const struct verb VERB_DIFF = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "what changed between two profiles, even of different builds",
    .details = "Compares two profiles by function name, "
               "and marks the changes that sampling noise cannot explain.",
    .example = "--sample-index alloc_space before.pb.gz after.pb.gz",
    .options = WITH(NORMALIZE) | WITH(WRAPPER) | WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH(JSON) |
               WITH_READING,
    .fewest_operands = 2,
    .most_operands = 2,
    .run = run,
};
