#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "render/flame_graph.h"
#include "render/tables.h"

static bool write_flame(const struct request *request, const struct dataset *dataset,
                        bool has_base) {
    bool folded = options_value(request, OPTION_FOLDED);
    const char *path = output_path(request, folded ? "-" : "flame.svg");
    struct draft draft;
    if (!output_spares_inputs(request, path) || !file_begin(&draft, path)) {
        return false;
    }
    series_vector shown = {dataset->processes.items, has_base ? 1 : dataset->processes.count, 0};
    struct flame flame =
        flame_collect(&shown, has_base ? dataset->processes.items[1].dumps : NULL, dataset->type);
    if (folded) {
        flame_graph_write_folded(draft.stream, &flame);
    } else {
        flame_graph_write_file(draft.stream, &flame,
                               temp_format("%s: %s%s", temp_printable(dataset->type.type),
                                           tables_describe(&shown),
                                           has_base ? ". Red has grown and blue has shrunk." : ""));
    }
    free(flame.stacks.items);
    return file_finish(&draft) && (output_announce(path), true);
}

static enum status run(const struct request *request) {
    struct dataset dataset = {0};
    bool done = inputs_load_with_base(&dataset, request) &&
                write_flame(request, &dataset, options_value(request, OPTION_BASE));
    dataset_free(&dataset);
    return done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_FLAME = {
    .name = "flame",
    .operands = "[FILE...]",
    .summary = "a flame graph as SVG, or folded stacks",
    .details = "Draws a flame graph that you can zoom and search in a browser. "
               "Without -o it goes to flame.svg, unless standard output is redirected. "
               "flamegraph.pl and speedscope read the folded form.",
    .example = "--base before.pb.gz -o change.svg after.pb.gz",
    .options =
        WITH(OUTPUT) | WITH(BASE) | WITH(FOLDED) | WITH_CUTTING | WITH(SAMPLE_INDEX) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
