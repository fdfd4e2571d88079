#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/stack.h"
#include "render/tables.h"
#include "support/format.h"

static enum status work(const struct request *request, const struct dataset *dataset) {
    size_t limit;
    if (!options_limit(request, 15, &limit) ||
        !dataset_require(dataset, sample_type_name(SAMPLE_ALLOC_OBJECTS), ", which churn needs")) {
        return STATUS_ERROR;
    }
    struct churn churn = churn_begin(&dataset->wrappers);
    FOR_EACH (process, dataset->processes) {
        churn_add(&churn, process, false);
    }
    churn_finish(&churn);
    if (options_value(request, OPTION_JSON)) {
        json_print_churn(&churn, limit);
    } else {
        terminal_paragraph(STYLE_FAINT, "%s", tables_describe(&dataset->processes));
        terminal_paragraph(
            STYLE_HEADING, "%s allocations of %s%s%s", format_count(churn.objects),
            format_bytes(churn.bytes),
            churn.seconds > 0 ? temp_format(" in %s", format_seconds(churn.seconds)) : "",
            dataset->processes.items[0].count > 1 ? ", between the first dump and the last" : "");
        struct table table = tables_of_churn(&churn, limit);
        stack_fill_all(&table);
        table_print(table);
    }
    churn_free(&churn);
    return STATUS_DONE;
}

static enum status run(const struct request *request) {
    return inputs_run(request, DATASET_SERIES, work);
}

const struct verb VERB_CHURN = {
    .name = "churn",
    .operands = "[FILE...]",
    .summary = "which sites keep the allocator busy",
    .details = "Lists sites by allocations a second, over the whole run or between two dumps of "
               "one process, and points out those that are worth fixing. "
               "Short-lived blocks are freed within 1 ms.",
    .example = "heap.1234.0001.pb.gz heap.1234.0002.pb.gz",
    .options =
        WITH(WRAPPER) | WITH(DEPTH) | WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH(JSON) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
