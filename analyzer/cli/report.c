#include "cli/inputs.h"
#include "cli/page_answer.h"
#include "cli/verbs.h"

static enum status run(const struct request *request) {
    if (!options_value(request, OPTION_BASE)) {
        return inputs_run(request, DATASET_SERIES, page_answer_write_report);
    }
    struct dataset dataset = {0};
    enum status status = inputs_load_with_base(&dataset, request)
                             ? page_answer_write_pair(request, &dataset, 1)
                             : STATUS_ERROR;
    dataset_free(&dataset);
    return status;
}

const struct verb VERB_REPORT = {
    .name = "report",
    .operands = "[FILE...]",
    .summary = "the whole story as one HTML file",
    .details = "Writes one page that works offline: how large the process is, what grows and "
               "since when, what is lost, and what churns. "
               "It quotes the source lines of its findings, unless you give --no-source. "
               "With --base, it shows what has changed since OLD. "
               "Without -o it goes to report.html, unless standard output is redirected.",
    .example = "-o report.html heap.*.pb.gz",
    .options = WITH(OUTPUT) | WITH(BASE) | WITH(SOURCE_DIR) | WITH(NO_SOURCE) | WITH(SUPPRESSIONS) |
               WITH(WRAPPER) | WITH(DEPTH) | WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
