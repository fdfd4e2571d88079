#include "render/report.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"

static enum status work(const struct request *request, const struct dataset *dataset) {
    struct report_options options = {dataset->type, &dataset->wrappers, &dataset->suppressions, 0};
    const char *path = output_path(request, "report.html");
    struct draft draft;
    if (!options_limit(request, REPORT_USUAL_LIMIT, &options.limit) ||
        !output_spares_inputs(request, path) || !file_begin(&draft, path)) {
        return STATUS_ERROR;
    }
    report_write(draft.stream, &dataset->processes, &options);
    if (!file_finish(&draft)) {
        return STATUS_ERROR;
    }
    output_announce(path);
    return STATUS_DONE;
}

static enum status run(const struct request *request) {
    return inputs_run(request, DATASET_SERIES, work);
}

const struct verb VERB_REPORT = {
    .name = "report",
    .operands = "[FILE...]",
    .summary = "all of it as one HTML file",
    .details = "Writes findings, flame graphs, tables and charts into one page that works offline. "
               "Several dumps of one process add a timeline. "
               "Without -o it goes to report.html, unless standard output is redirected.",
    .example = "-o report.html heap.*.pb.gz",
    .options = WITH(OUTPUT) | WITH(SUPPRESSIONS) | WITH(WRAPPER) | WITH(DEPTH) |
               WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
