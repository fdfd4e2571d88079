#include "cli/inputs.h"
#include "cli/page_answer.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/tables.h"

static void print(const struct diff *diff, size_t limit) {
    tables_sum_up_diff(&PROSE_ON_TERMINAL, diff);
    table_print(tables_of_diff(diff, limit));
}

static enum status work(const struct request *request, const struct dataset *dataset) {
    if (options_value(request, OPTION_OUTPUT)) {
        return page_answer_write_pair(request, dataset, 0);
    }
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
    if (options_value(request, OPTION_OUTPUT) && options_value(request, OPTION_JSON)) {
        error_record("-o names a page to write. JSON goes to standard output, so leave one out.");
        return STATUS_ERROR;
    }
    return inputs_run(request, DATASET_PAIR, work);
}

const struct verb VERB_DIFF = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "what changed between two profiles, even of different builds",
    .details = "Compares two profiles by function name, "
               "and marks the changes that sampling noise cannot explain. "
               "With -o, it writes them as an HTML page with a flame graph.",
    .example = "--sample-index alloc_space before.pb.gz after.pb.gz",
    .options = WITH(OUTPUT) | WITH(NORMALIZE) | WITH(WRAPPER) | WITH(SAMPLE_INDEX) | WITH(LIMIT) |
               WITH(JSON) | WITH_READING,
    .fewest_operands = 2,
    .most_operands = 2,
    .run = run,
};
