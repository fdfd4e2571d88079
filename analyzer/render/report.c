#include "render/report.h"

#include "render/chart.h"
#include "render/flame_graph.h"
#include "render/leak_table.h"
#include "render/markup.h"
#include "render/resident_text.h"
#include "render/tables.h"
#include "support/format.h"
#include "support/progress.h"

#include <string.h>

#define MOST_FINDINGS_OF_A_KIND 4
#define MOST_NOTES 20

/* What the page shows of one sample type. */
struct panel {
    struct top top;
    struct flame flame;
};

struct report {
    const series_vector *processes;
    const struct report_options *options;
    const struct dump *first; /* the latest dump whose sample types the page has */
    struct leaks leaks;
    struct churn churn;
    struct panel panels[PROFILE_MOST_TYPES];
    struct stack_store stacks;
    struct size_sums live_sizes, sizes;
    struct string_pool known_notes;
    VECTOR(const char *) notes; /* the profiles' distinct comments */
    size_t notes_left_out;
};

static bool has_type(const struct report *report, const char *type) {
    return dump_find_type(report->first, type) >= 0;
}

static void write_title(FILE *out, const struct report *report) {
    fputs(markup_text(tables_describe(report->processes)), out);
}

static void write_totals(FILE *out, const struct report *report) {
    static const struct {
        enum sample_type type;
        const char *words;
    } totals[] = {{SAMPLE_INUSE_SPACE, "live"},
                  {SAMPLE_PEAK_SPACE, "at the peak"},
                  {SAMPLE_ALLOC_SPACE, "allocated"},
                  {SAMPLE_ALLOC_OBJECTS, "allocations"}};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        struct value_type type = SAMPLE_TYPES[totals[i].type];
        int index = dump_find_type(report->first, type.type);
        if (index >= 0) {
            bool reads_high = totals[i].type == SAMPLE_PEAK_SPACE && report->first->rate != 1;
            fprintf(out, "<li><b>%s</b> %s%s</li>",
                    format_value((double)report->panels[index].top.total.value, type.unit),
                    totals[i].words, reads_high ? " (sampled, so it reads high)" : "");
        }
    }
    int mapped = dump_find_type(report->first, SAMPLE_MAPPED_SPACE);
    if (mapped >= 0) {
        fprintf(out, "<li><b>%s</b> in mappings and stacks</li>",
                format_bytes((double)report->panels[mapped].top.total.value));
    }
}

static void write_finding(FILE *out, const char *class, const char *label,
                          const struct frame *where, const char *text) {
    fprintf(out, "<li class=\"%s\"><b>%s</b><div>", class, label);
    if (where) {
        fprintf(out, "<code>%s</code> ", markup_text(grouping_title(where)));
    }
    fprintf(out, "%s</div></li>\n", markup_text(text));
}

static void write_growth(FILE *out, const struct leaks *leaks) {
    const char *gap = resident_text_describe(&leaks->resident);
    if (gap) {
        write_finding(out, "doubtful", "Resident", NULL, gap);
    }
    size_t shown = 0;
    FOR_EACH (leak, leaks->sites) {
        if (leak->judgement.verdict == VERDICT_GROWING && shown++ < MOST_FINDINGS_OF_A_KIND) {
            write_finding(out, "bad", "Growing", &leak->where,
                          temp_format("holds %s: %s. Its pace is %s.%s", leak_table_holdings(leak),
                                      leak->judgement.evidence, leak_table_pace(leak),
                                      leak->kind == SITE_HEAP ? "" : " " LEAK_TABLE_NOT_RESIDENT));
        }
    }
    const char *doubts = leak_table_doubts(leaks);
    if (shown == 0 && !doubts && leaks->resident.direction != GAP_MORE_RESIDENT) {
        write_finding(out, "good", "No growth", NULL, "No site was found to be growing.");
    }
    for (const char *line; (line = table_next_line(&doubts));) {
        write_finding(out, "doubtful", "Not known", NULL, line);
    }
}

static void write_findings(FILE *out, const struct report *report) {
    if (has_type(report, sample_type_name(SAMPLE_INUSE_SPACE))) {
        write_growth(out, &report->leaks);
    }
    size_t shown = 0;
    FOR_EACH (site, report->churn.sites) {
        if (site->kind != CHURN_ORDINARY && shown++ < MOST_FINDINGS_OF_A_KIND) {
            write_finding(out, "doubtful", "Churn", &site->where,
                          temp_format("makes %s of all allocations; %s.",
                                      format_share(site->objects, report->churn.objects),
                                      site->advice));
        }
    }
    FOR_EACH (note, report->notes) {
        write_finding(out, "faint", "Note", NULL, temp_printable(*note));
    }
    if (report->notes_left_out > 0) {
        write_finding(out, "faint", "Note", NULL,
                      temp_format("%zu more notes are left out.", report->notes_left_out));
    }
}

static void write_timeline(FILE *out, const struct report *report) {
    const struct timeline *longest = report->leaks.holdings.fullest;
    if (longest->instants.count < 2 || !has_type(report, sample_type_name(SAMPLE_INUSE_SPACE))) {
        return;
    }
    const series_vector alone = {(struct series *)&longest->series, 1, 1};
    struct chart chart = charts_of_timeline(longest, &report->leaks);
    const char *line = longest->resident.count > 1 ? "resident memory" : NULL;
    fprintf(out, "<section id=\"timeline\"><h2>Live memory over time%s%s</h2>\n",
            report->processes->count > 1 ? ": " : "",
            report->processes->count > 1 ? markup_text(tables_describe(&alone)) : "");
    chart_write_legend(out, &chart, line);
    chart_write_areas(out, chart, line ? line : "");
    fputs("</section>\n", out);
}

static bool is_first(const struct report *report, const struct value_type *type) {
    /* A process that has mapped nothing has no panel for mapped_space. */
    const char *wanted = report->options->first_type.type;
    const struct dump *dump = report->first;
    wanted = has_type(report, wanted) ? wanted : dump->types[dump->default_type].type;
    return strcmp(type->type, wanted) == 0;
}

/* born_space is left out unless it was asked for, since it would repeat inuse_space. */
static bool is_shown(const struct report *report, const struct value_type *type) {
    return is_first(report, type) || !sample_type_is(type->type, SAMPLE_BORN_SPACE);
}

static void write_type_buttons(FILE *out, const struct report *report) {
    for (uint32_t i = 0; i < report->first->type_count; i++) {
        const struct value_type *type = &report->first->types[i];
        if (is_shown(report, type)) {
            fprintf(out, "<button data-type=\"%u\" aria-pressed=\"%s\">%s</button>", i,
                    is_first(report, type) ? "true" : "false",
                    markup_text(temp_printable(type->type)));
        }
    }
}

static void write_for_each_type(FILE *out, const struct report *report,
                                void (*write)(FILE *, const struct report *,
                                              const struct panel *)) {
    for (uint32_t i = 0; i < report->first->type_count; i++) {
        const struct value_type *type = &report->first->types[i];
        if (is_shown(report, type)) {
            progress_show("Drawing", temp_printable(type->type), i, report->first->type_count);
            fprintf(out, "<div data-type=\"%u\"%s>\n", i, is_first(report, type) ? "" : " hidden");
            write(out, report, &report->panels[i]);
            fputs("</div>\n", out);
        }
    }
}

static void write_flame(FILE *out, const struct report *report, const struct panel *panel) {
    flame_graph_write_element(out, &panel->flame, report->first->type_count);
}

static void write_top(FILE *out, const struct report *report, const struct panel *panel) {
    fprintf(out, "<h2>Functions by %s</h2>\n", markup_text(temp_printable(panel->top.type.type)));
    markup_table(out, tables_of_top(&panel->top, false, report->options->limit));
}

static void write_flames(FILE *out, const struct report *report) {
    write_for_each_type(out, report, write_flame);
}

static void write_tops(FILE *out, const struct report *report) {
    write_for_each_type(out, report, write_top);
}

static void write_sites(FILE *out, const struct report *report) {
    if (leak_table_count(&report->leaks, LEAK_TABLE_HEAP, false) > 0) {
        fprintf(out,
                "<section id=\"leaks\"><h2>%s</h2><p class=\"faint\">" LEAK_TABLE_NOT_PROOF
                "</p>\n",
                report->leaks.after_exit ? "Never freed" : "Live memory by site");
        markup_table(out, leak_table_of_sites(&report->leaks, LEAK_TABLE_HEAP,
                                              report->options->limit, false));
        fputs("</section>\n", out);
    }
    if (leak_table_count(&report->leaks, LEAK_TABLE_MAPPED, false) > 0) {
        fputs("<section id=\"mapped\"><h2>" LEAK_TABLE_MAPPED_TITLE
              "</h2><p class=\"faint\">" LEAK_TABLE_NOT_RESIDENT "</p>\n",
              out);
        markup_table(out, leak_table_of_sites(&report->leaks, LEAK_TABLE_MAPPED,
                                              report->options->limit, false));
        fputs("</section>\n", out);
    }
    if (report->churn.sites.count > 0) {
        fputs("<section id=\"churn\"><h2>Churn</h2>\n", out);
        markup_table(out, tables_of_churn(&report->churn, report->options->limit));
        fputs("</section>\n", out);
    }
}

static void write_bars(FILE *out, const char *id, const char *heading, struct chart chart,
                       const char *(*label)(double), const char *unit) {
    if (chart.columns.count > 0) {
        fprintf(out, "<section id=\"%s\"><h2>%s</h2>\n", id, heading);
        chart_write_bars(out, chart, label, unit);
        if (label == format_seconds) {
            chart_write_legend(out, &chart, NULL);
        }
        fputs("</section>\n", out);
    }
}

static void write_charts(FILE *out, const struct report *report) {
    write_bars(out, "births", "Live memory by time of birth", charts_of_births(&report->leaks),
               format_seconds, "bytes");
    write_bars(out, "live-sizes", "Live memory by block size", charts_of_sizes(&report->live_sizes),
               format_bytes, "bytes");
    write_bars(out, "sizes", "Allocations by block size", charts_of_sizes(&report->sizes),
               format_bytes, "count");
}

static void write_style(FILE *out, const struct report *report) {
    (void)report;
    fprintf(out, "<style>\n%s%s</style>", ASSET_REPORT_CSS, ASSET_FLAME_CSS);
}

static void write_script(FILE *out, const struct report *report) {
    (void)report;
    fprintf(out, "<script>\n%s%s</script>", ASSET_REPORT_JS, ASSET_FLAME_JS);
}

static void fill(FILE *out, const char *word, const void *report) {
    static const struct {
        const char *word;
        void (*write)(FILE *out, const struct report *report);
    } parts[] = {
        {"title", write_title},       {"style", write_style},       {"totals", write_totals},
        {"findings", write_findings}, {"timeline", write_timeline}, {"types", write_type_buttons},
        {"flames", write_flames},     {"tops", write_tops},         {"sites", write_sites},
        {"charts", write_charts},     {"script", write_script}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strcmp(word, parts[i].word) == 0) {
            parts[i].write(out, report);
        }
    }
}

static void add_notes(struct report *report, const struct profile *profile) {
    /* A profile may repeat one long comment any number of times. */
    struct keyed seen = {0};
    FOR_EACH (comment, profile->comments) {
        uint32_t count = seen.count;
        if (**comment == '#' || !**comment || keyed_add(&seen, comment, sizeof *comment) < count ||
            string_pool_find(&report->known_notes, *comment)) {
            continue;
        }
        if (report->notes.count < MOST_NOTES) {
            VECTOR_PUSH(report->notes, string_pool_add(&report->known_notes, *comment));
        } else {
            report->notes_left_out++;
        }
    }
    keyed_free(&seen);
}

static void add_process(struct report *report, const struct series *process) {
    leaks_add(&report->leaks, process);
    churn_add(&report->churn, process, true);
    const struct view *view = series_latest(process);
    for (uint32_t i = 0; i < report->first->type_count; i++) {
        if (is_shown(report, &report->first->types[i])) {
            top_add(&report->panels[i].top, process);
            flame_add(&report->panels[i].flame, view, false);
        }
    }
    charts_add_sizes(&report->live_sizes, view);
    charts_add_sizes(&report->sizes, view);
    add_notes(report, view->profile);
}

/* All analyses take a process while it is in memory, so that its files are read only once more. */
static void analyse(struct report *report, const series_vector *longest_first) {
    for (uint32_t i = 0; i < report->first->type_count; i++) {
        struct value_type type = report->first->types[i];
        report->panels[i] = (struct panel){top_begin(type, GRAIN_FUNCTION),
                                           {.type = type, .store = &report->stacks}};
    }
    FOR_EACH (process, *longest_first) {
        add_process(report, process);
    }
    leaks_finish(&report->leaks);
    churn_finish(&report->churn);
    for (uint32_t i = 0; i < report->first->type_count; i++) {
        top_finish(&report->panels[i].top, false);
        flame_finish(&report->panels[i].flame);
    }
}

/* That is the first process's, unless only another has mappings or threads. */
static const struct dump *dump_with_types(const series_vector *processes) {
    const struct dump *first = series_facts(&processes->items[0]);
    FOR_EACH (process, *processes) {
        const struct dump *dump = series_facts(process);
        if (dump_find_type(dump, SAMPLE_MAPPED_SPACE) == (int)first->type_count) {
            return dump;
        }
    }
    return first;
}

void report_write(FILE *out, const series_vector *processes, const struct report_options *options) {
    struct report report = {.processes = processes,
                            .options = options,
                            .first = dump_with_types(processes),
                            .leaks = leaks_begin(options->wrappers, options->suppressions),
                            .churn = churn_begin(options->wrappers),
                            .live_sizes.type = sample_type_name(SAMPLE_INUSE_SPACE),
                            .sizes.type = sample_type_name(SAMPLE_ALLOC_OBJECTS)};
    series_vector sorted = series_longest_first(processes);
    analyse(&report, &sorted);
    markup_expand(out, ASSET_REPORT_HTML, fill, &report);
    for (uint32_t i = 0; i < report.first->type_count; i++) {
        free(report.panels[i].top.entries.items);
        free(report.panels[i].flame.stacks.items);
    }
    leaks_free(&report.leaks);
    churn_free(&report.churn);
    stack_store_free(&report.stacks);
    string_pool_free(&report.known_notes);
    free(report.notes.items);
    free(sorted.items);
}
