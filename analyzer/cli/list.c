#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/listing.h"
#include "render/tables.h"

static void keep_matching(struct top *top, const struct pattern *pattern) {
    size_t kept = 0;
    FOR_EACH (entry, top->entries) {
        if (pattern_matches(pattern, entry->where.function)) {
            top->entries.items[kept++] = *entry;
        }
    }
    top->entries.count = kept;
}

static bool list(const struct request *request, const struct dataset *dataset,
                 const struct pattern *pattern, size_t limit) {
    struct top functions = top_compute(&dataset->processes, dataset->type, GRAIN_FUNCTION, true);
    struct top lines = top_compute(&dataset->processes, dataset->type, GRAIN_LINE, true);
    keep_matching(&functions, pattern);
    keep_matching(&lines, pattern);
    struct sources sources = inputs_sources(request);
    bool found = functions.entries.count > 0 ||
                 FAIL("no function with any %s matches '%s'. heapprof top lists them.",
                      dataset->type.type, request->operands.items[0]);
    if (found && options_value(request, OPTION_JSON)) {
        json_print_top(&lines, limit);
    } else if (found) {
        terminal_paragraph(STYLE_FAINT, "%s: %s", tables_describe(&dataset->processes),
                           temp_printable(dataset->type.type));
        for (size_t i = 0; i < functions.entries.count && i < limit; i++) {
            listing_print(&functions.entries.items[i], &lines, &sources);
        }
        if (functions.entries.count > limit) {
            terminal_paragraph(STYLE_FAINT, "%zu more functions match; -n sets how many are shown",
                               functions.entries.count - limit);
        }
    }
    source_free_all(&sources);
    free(functions.entries.items);
    free(lines.entries.items);
    return found;
}

static enum status run(const struct request *request) {
    struct dataset dataset = {.wants_runtime_lines = true};
    struct pattern pattern = {0};
    size_t limit;
    bool done = options_limit(request, 10, &limit) &&
                pattern_add(&pattern, request->operands.items[0]) &&
                inputs_load(&dataset, request, request->operands.items + 1,
                            request->operands.count - 1, DATASET_LATEST) &&
                list(request, &dataset, &pattern, limit);
    pattern_free(&pattern);
    dataset_free(&dataset);
    return done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_LIST = {
    .name = "list",
    .operands = "REGEX [FILE...]",
    .summary = "source code with values by line",
    .details = "Shows the source of the functions whose names match, "
               "with what each line holds or allocates. "
               "The program must have been built with -g.",
    .example = "open_session heap.pb.gz",
    .options = WITH(SOURCE_DIR) | WITH_CUTTING | WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH(JSON) |
               WITH_READING,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
