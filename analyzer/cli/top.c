#include "analysis/blame.h"
#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/cells.h"
#include "render/json.h"
#include "render/tables.h"
#include "support/format.h"

#include <string.h>

static bool read_grain(const struct request *request, enum grain *grain) {
    const char *text = options_value(request, OPTION_BY);
    for (*grain = GRAIN_FUNCTION; text && strcmp(text, grouping_grain_name(*grain)) != 0;
         ++*grain) {
        if (*grain == GRAIN_STATE) {
            return FAIL("--by takes function, line, file, library, thread, pool or state, not '%s'",
                        text);
        }
    }
    return true;
}

static void suggest_blame(const struct dataset *dataset, const struct top *top) {
    const struct top_entry *first = top->entries.items;
    if (top->entries.count > 0 && dataset->cut != DATASET_CUT_TO_SITES && first->process &&
        blame_passes_over(series_latest(first->process), first->where.function)) {
        terminal_paragraph(STYLE_FAINT,
                           "The first entry allocates for its callers; --blame shows them.");
    }
}

static void explain_unknown_threads(const struct dataset *dataset, const struct top *top) {
    FOR_EACH (entry, top->entries) {
        if (*entry->where.function) {
            continue;
        }
        if (top->grain == GRAIN_STATE) {
            terminal_paragraph(STYLE_FAINT,
                               "[unknown] has no label state. heapprof cpu --wall records it.");
        } else if (series_facts(dataset->processes.items)->is_measured) {
            terminal_paragraph(
                STYLE_FAINT, "[unknown] was measured and not sampled, so its thread is not known.");
        } else {
            terminal_paragraph(STYLE_FAINT,
                               "[unknown] has no label " LABEL_THREAD ". Mappings have none, "
                               "nor do the profiles of other programs and of older releases.");
        }
    }
}

static void print(const struct dataset *dataset, const struct top *top, bool by_cum, size_t limit) {
    /* The whole of a recording's time is measured, and only its parts are sampled. */
    bool is_measured = series_facts(dataset->processes.items)->is_measured &&
                       dataset->focus.alternatives.count + dataset->ignore.alternatives.count == 0;
    const char *interval = is_measured ? "" : cells_interval(&top->total, top->type.unit).text;
    terminal_paragraph(STYLE_FAINT, "%s", tables_describe(&dataset->processes));
    terminal_paragraph(STYLE_HEADING, "%s: %s in all%s", temp_printable(top->type.type),
                       format_value((double)top->total.value, top->type.unit),
                       *interval ? temp_format(" (%s)", interval) : "");
    if (sample_type_is(top->type.type, SAMPLE_PEAK_SPACE) &&
        series_facts(&dataset->processes.items[0])->rate > 1) {
        terminal_paragraph(STYLE_DOUBTFUL, "A sampled peak reads high, and has no interval.");
    }
    table_print(tables_of_top(top, by_cum, limit));
    if (grouping_is_of_threads(top->grain)) {
        explain_unknown_threads(dataset, top);
    } else if (!by_cum) {
        suggest_blame(dataset, top);
    }
}

static enum status run(const struct request *request) {
    enum grain grain;
    size_t limit;
    if (!read_grain(request, &grain) || !options_limit(request, 20, &limit)) {
        return STATUS_ERROR;
    }
    struct dataset dataset = {.wants_runtime_lines = grain == GRAIN_LINE || grain == GRAIN_FILE};
    bool loaded = inputs_load(&dataset, request, request->operands.items, request->operands.count,
                              DATASET_LATEST);
    if (loaded) {
        bool by_cum = options_value(request, OPTION_CUM);
        struct top top = top_compute(&dataset.processes, dataset.type, grain, by_cum);
        if (options_value(request, OPTION_JSON)) {
            json_print_top(&top, limit);
        } else {
            print(&dataset, &top, by_cum, limit);
        }
        free(top.entries.items);
    }
    dataset_free(&dataset);
    return loaded ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_TOP = {
    .name = "top",
    .operands = "[FILE...]",
    .summary = "functions by the memory or the time that they take",
    .details = "Lists functions by their flat value, which is their own, "
               "and their cumulative value, which includes their callees. "
               "Several processes add up. Of several dumps of one process, the last counts.",
    .example = "--sample-index alloc_objects --by line heap.pb.gz",
    .options = WITH(CUM) | WITH(BY) | WITH_CUTTING | WITH(SAMPLE_INDEX) | WITH(LIMIT) | WITH(JSON) |
               WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
