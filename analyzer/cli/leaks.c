#include "cli/inputs.h"
#include "cli/leak_answer.h"
#include "cli/verbs.h"
#include "render/leak_table.h"

static enum status run(const struct request *request) {
    return inputs_run(request, DATASET_SERIES, leak_answer_print);
}

const struct verb VERB_LEAKS = {
    .name = "leaks",
    .operands = "[FILE...]",
    .summary = "which sites are growing, from one dump or a series",
    .details = "Judges each site that holds memory as growing, bounded or unclear, "
               "by how its live bytes have moved over time. "
               "Every dump records that, so one is enough. " LEAK_TABLE_NOT_PROOF,
    .example = "--suppressions known.txt --fail heap.*.pb.gz",
    .options = WITH(SUPPRESSIONS) | WITH(FAIL) | WITH(WRAPPER) | WITH(DEPTH) | WITH(SAMPLE_INDEX) |
               WITH(LIMIT) | WITH(JSON) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
