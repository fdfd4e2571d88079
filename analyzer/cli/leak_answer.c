#include "cli/leak_answer.h"

#include "render/json.h"
#include "render/leak_table.h"
#include "render/reach_table.h"
#include "render/resident_text.h"
#include "render/stack.h"
#include "render/tables.h"

#include <inttypes.h>
#include <string.h>

static void print_summary(const struct leaks *leaks, bool has_doubts_below) {
    bool has_doubts = has_doubts_below || leaks->resident.direction == GAP_MORE_RESIDENT;
    enum style style = leaks->growing > 0 ? STYLE_BAD : has_doubts ? STYLE_DOUBTFUL : STYLE_HEADING;
    const char *caution = leaks->growing > 0 || !has_doubts ? ""
                          : has_doubts_below                ? " That is no all-clear: see below."
                                                            : " That is no all-clear: see above.";
    bool all_hold = true;
    FOR_EACH (leak, leaks->sites) {
        all_hold &= leak->live.value > 0;
    }
    if (leaks->sites.count == 0) {
        terminal_paragraph(style, "No site holds any sampled memory.%s", caution);
    } else {
        terminal_paragraph(style, "Sites that %s memory: %zu. Growing: %zu. Unclear: %zu.%s",
                           all_hold ? "hold" : "hold or held", leaks->sites.count, leaks->growing,
                           leaks->unclear, caution);
    }
}

/* `footnotes` are those of an earlier table, which are not repeated. They become this one's. */
static void print_part(const struct leaks *leaks, enum leak_table_part part, size_t limit,
                       bool sums_up_small, const char **footnotes) {
    if (leak_table_count(leaks, part, false) == 0) {
        return;
    }
    putchar('\n');
    if (part == LEAK_TABLE_MAPPED) {
        terminal_paragraph(STYLE_HEADING, LEAK_TABLE_MAPPED_TITLE ". " LEAK_TABLE_NOT_RESIDENT);
    } else if (leak_table_count(leaks, LEAK_TABLE_MAPPED, false) > 0) {
        terminal_paragraph(STYLE_HEADING, "The heap.");
    }
    struct table table = leak_table_of_sites(leaks, part, limit, sums_up_small);
    stack_fill_all(&table);
    const char *lines = table.footnotes;
    table.footnotes = NULL;
    for (const char *line; (line = table_next_line(&lines));) {
        if (!*footnotes || !strstr(*footnotes, line)) {
            table_add_line(&table.footnotes, line);
        }
    }
    *footnotes = table.footnotes;
    table_print(table);
}

static void print_sites(const struct leaks *leaks, size_t limit, bool sums_up_small) {
    bool mapped_first = leaks->sites.items[0].kind != SITE_HEAP ||
                        (leaks->growing > 0 && leak_table_count(leaks, LEAK_TABLE_HEAP, true) == 0);
    const char *footnotes = NULL;
    print_part(leaks, mapped_first ? LEAK_TABLE_MAPPED : LEAK_TABLE_HEAP, limit, sums_up_small,
               &footnotes);
    print_part(leaks, mapped_first ? LEAK_TABLE_HEAP : LEAK_TABLE_MAPPED, limit, sums_up_small,
               &footnotes);
    if (leaks->after_exit && leaks->holdings.scan.scanned == 0) {
        struct table table = leak_table_of_never_freed(leaks, limit);
        putchar('\n');
        terminal_paragraph(STYLE_HEADING, table.rows.count > 0
                                              ? "Still live when the process exited:"
                                              : "Nothing that was sampled was still live at exit.");
        table_print(table);
    }
    putchar('\n');
}

static void print_lost(const struct leaks *leaks, size_t limit) {
    const struct scan_totals *totals = &leaks->holdings.scan;
    const char *summary = reach_table_summary(totals);
    if (!summary) {
        return;
    }
    terminal_paragraph(totals->objects > 0    ? STYLE_BAD
                       : reach_is_all(totals) ? STYLE_GOOD
                                              : STYLE_DOUBTFUL,
                       "%s", summary);
    if (totals->objects > 0) {
        putchar('\n');
        struct table table = reach_table_of_lost(leaks, limit);
        stack_fill_all(&table);
        table_print(table);
    }
    putchar('\n');
}

static void suggest_memory(const struct leaks *leaks) {
    if (leaks->running_pid > 0 && leaks->resident.direction == GAP_NONE &&
        leak_table_count(leaks, LEAK_TABLE_MAPPED, true) > 0) {
        terminal_paragraph(STYLE_FAINT,
                           "While the process runs, heapprof memory %" PRId64
                           " tells how much of the mappings and stacks is resident.",
                           leaks->running_pid);
    }
}

/* A scan is of the heap alone. */
static void suggest_scan(const struct leaks *leaks) {
    if (leaks->holdings.scan.unscanned == 0) {
        return;
    }
    bool grows = leak_table_count(leaks, LEAK_TABLE_HEAP, true) > 0;
    const char *caution = grows ? LEAK_TABLE_NOT_PROOF " " : "";
    bool has_never_freed = false;
    bool may_grow = false;
    FOR_EACH (leak, leaks->sites) {
        has_never_freed |= leak->never_freed > 0;
        may_grow |= leak->kind == SITE_HEAP && leak->judgement.verdict != VERDICT_BOUNDED;
    }
    if (leaks->running_pid > 0 && may_grow) {
        terminal_paragraph(STYLE_FAINT,
                           "%sWhile the process runs, heapprof scan %" PRId64
                           " tells which blocks are lost, and who holds the rest.",
                           caution, leaks->running_pid);
    } else if (grows || has_never_freed) {
        terminal_paragraph(STYLE_FAINT, "%sheapprof run --leak-check tells which blocks are lost.",
                           caution);
    }
}

static void print(const struct dataset *dataset, const struct leaks *leaks, size_t limit,
                  bool sums_up_small) {
    const char *doubts = leak_table_doubts(leaks);
    terminal_paragraph(STYLE_FAINT, "%s", tables_describe(&dataset->processes));
    const char *gap = resident_text_describe(&leaks->resident);
    if (gap) {
        terminal_paragraph(STYLE_DOUBTFUL, "%s", gap);
        putchar('\n');
    }
    print_lost(leaks, limit);
    if (leaks->holdings.scan.lacks_stacks) {
        table_print(reach_table_of_held(leaks, limit));
        return;
    }
    print_summary(leaks, doubts != NULL);
    if (leaks->sites.count > 0) {
        print_sites(leaks, limit, sums_up_small);
    }
    for (const char *line; (line = table_next_line(&doubts));) {
        terminal_paragraph(STYLE_DOUBTFUL, "%s", line);
    }
    if (leaks->holdings.set_aside.count > 0) {
        terminal_paragraph(STYLE_FAINT, "%s", set_aside_describe(&leaks->holdings.set_aside));
    }
    suggest_memory(leaks);
    suggest_scan(leaks);
}

enum status leak_answer_print(const struct request *request, const struct dataset *dataset) {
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
        print(dataset, &leaks, limit, !options_value(request, OPTION_LIMIT));
    }
    bool fails = (leaks.growing > 0 || leaks.holdings.scan.objects > 0) &&
                 options_value(request, OPTION_FAIL);
    bool is_blind = leaks.holdings.scan.is_unknown && options_value(request, OPTION_FAIL);
    leaks_free(&leaks);
    if (is_blind && !fails) {
        error_record("--fail cannot pass, since the heap could not be walked");
        return STATUS_ERROR;
    }
    return fails ? STATUS_FOUND : STATUS_DONE;
}
