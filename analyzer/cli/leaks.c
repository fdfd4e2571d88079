#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/tables.h"
#include "support/format.h"

static void print_sites(const struct leaks *leaks, size_t limit) {
    terminal_paragraph(leaks->growing > 0 ? STYLE_BAD : STYLE_HEADING,
                       "Sites that hold memory: %zu. Growing: %zu.", leaks->sites.count,
                       leaks->growing);
    putchar('\n');
    table_print(tables_of_leaks(leaks, limit));
    if (leaks->after_exit) {
        struct table table = tables_of_never_freed(leaks, limit);
        putchar('\n');
        terminal_paragraph(STYLE_HEADING, table.rows.count > 0
                                              ? "Still live when the process exited:"
                                              : "Nothing that was sampled was still live at exit.");
        table_print(table);
    }
    putchar('\n');
}

static void print(const struct dataset *dataset, const struct leaks *leaks, size_t limit) {
    terminal_paragraph(STYLE_FAINT, "%s", tables_describe(&dataset->processes));
    if (leaks->sites.count > 0) {
        print_sites(leaks, limit);
    } else {
        terminal_paragraph(STYLE_HEADING, "No site holds any sampled memory.");
    }
    if (leaks->set_aside.count > 0) {
        terminal_paragraph(STYLE_FAINT, "%s", set_aside_describe(&leaks->set_aside));
    }
    if (leaks->suppressed_bytes > 0) {
        terminal_paragraph(STYLE_FAINT, "Suppressed: %s.",
                           format_bytes((double)leaks->suppressed_bytes));
    }
    if (leaks->sites.count > 0) {
        terminal_paragraph(STYLE_FAINT, TABLES_NOT_PROOF);
    }
}

static enum status work(const struct request *request, const struct dataset *dataset) {
    size_t limit;
    if (!options_limit(request, 10, &limit) ||
        !dataset_require(dataset, sample_type_name(SAMPLE_INUSE_SPACE), ", which leaks needs")) {
        return STATUS_ERROR;
    }
    struct leaks leaks =
        leaks_find(&dataset->processes, &dataset->wrappers, &dataset->suppressions);
    if (options_value(request, OPTION_JSON)) {
        json_print_leaks(&leaks, limit);
    } else {
        print(dataset, &leaks, limit);
    }
    bool fails = leaks.growing > 0 && options_value(request, OPTION_FAIL);
    leaks_free(&leaks);
    return fails ? STATUS_FOUND : STATUS_DONE;
}

static enum status run(const struct request *request) {
    return inputs_run(request, DATASET_SERIES, work);
}

const struct verb VERB_LEAKS = {
    .name = "leaks",
    .operands = "[FILE...]",
    .summary = "which sites are growing, from one dump or a series",
    .details = "Judges each site that holds memory as growing, bounded or unclear, "
               "by when its live blocks were allocated. "
               "Several dumps of one process add its trend. " TABLES_NOT_PROOF,
    .example = "--suppressions known.txt --fail heap.*.pb.gz",
    .options = WITH(SUPPRESSIONS) | WITH(FAIL) | WITH(WRAPPER) | WITH(DEPTH) | WITH(SAMPLE_INDEX) |
               WITH(LIMIT) | WITH(JSON) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
