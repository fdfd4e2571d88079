#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "page/flame_graph.h"
#include "render/folded_text.h"
#include "render/tables.h"

static enum flame_kind kind_of(const struct dataset *dataset, bool has_base) {
    bool has_changes = false;
    FOR_EACH (process, dataset->processes) {
        has_changes |= series_facts(process)->is_change;
    }
    return has_base ? FLAME_OF_PAIR : has_changes ? FLAME_OF_CHANGES : FLAME_OF_SIZES;
}

static bool write_flame(const struct request *request, const struct dataset *dataset,
                        bool has_base) {
    bool folded = options_value(request, OPTION_FOLDED);
    const char *path = output_path(request, folded ? "-" : "flame.svg");
    if (!output_spares_inputs(request, path)) {
        return false;
    }
    series_vector shown = {dataset->processes.items, has_base ? 1 : dataset->processes.count, 0};
    struct flame flame = {&dataset->type, 1, kind_of(dataset, has_base),
                          options_value(request, OPTION_INVERT)};
    for (size_t i = 0; i < dataset->processes.count; i++) {
        flame_add(&flame, series_latest(&dataset->processes.items[i]), i >= shown.count);
    }
    flame_finish(&flame);
    struct draft draft;
    bool begun = file_begin(&draft, path);
    if (begun && folded) {
        folded_text_write(draft.stream, &flame);
    } else if (begun) {
        flame_graph_write_file(
            draft.stream, &flame,
            temp_format("%s: %s%s", temp_printable(dataset->type.type), tables_describe(&shown),
                        flame.has_waiting              ? ". Orange is running and blue is waiting."
                        : flame.kind == FLAME_OF_SIZES ? ""
                                                       : ". Red has grown and blue has shrunk."));
    }
    flame_free(&flame);
    return begun && file_finish(&draft) && (output_announce(path), true);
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
    .details = "Draws a flame graph that you can zoom, search and invert in a browser. "
               "Without -o it goes to flame.svg, unless standard output is redirected. "
               "flamegraph.pl and speedscope read the folded form.",
    .example = "--base before.pb.gz -o change.svg after.pb.gz",
    .options = WITH(OUTPUT) | WITH(BASE) | WITH(FOLDED) | WITH(INVERT) | WITH_CUTTING |
               WITH(SAMPLE_INDEX) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
