#include "render/report.h"

#include "render/chart.h"
#include "render/flame_graph.h"
#include "render/leak_table.h"
#include "render/markup.h"
#include "render/tables.h"
#include "support/format.h"
#include "support/progress.h"

#include <string.h>

#define MOST_FINDINGS_OF_A_KIND 4

struct report {
    const series_vector *processes;
    const struct report_options *options;
    const struct profile *profile; /* the first process's latest */
    struct leaks leaks;
    struct churn churn;
};

static bool has_type(const struct report *report, const char *type) {
    return profile_find_type(report->profile, type) >= 0;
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
        if (has_type(report, type.type)) {
            bool reads_high =
                totals[i].type == SAMPLE_PEAK_SPACE && profile_rate(report->profile) != 1;
            fprintf(
                out, "<li><b>%s</b> %s%s</li>",
                format_value((double)estimate_total(report->processes, type.type).value, type.unit),
                totals[i].words, reads_high ? " (sampled, so it reads high)" : "");
        }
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
    size_t shown = 0;
    FOR_EACH (leak, leaks->sites) {
        if (leak->judgement.verdict == VERDICT_GROWING && shown++ < MOST_FINDINGS_OF_A_KIND) {
            write_finding(out, "bad", "Growing", &leak->where,
                          temp_format("holds %s: %s. Its pace is %s.",
                                      format_bytes((double)leak->live.value),
                                      leak->judgement.evidence, leak_table_pace(leak)));
        }
    }
    const char *doubts = leak_table_doubts(leaks);
    if (shown == 0 && !doubts) {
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
    FOR_EACH (process, *report->processes) {
        FOR_EACH (comment, series_latest(process)->profile->comments) {
            if (**comment != '#') {
                write_finding(out, "faint", "Note", NULL, temp_printable(*comment));
            }
        }
    }
}

static void write_timeline(FILE *out, const struct report *report) {
    const struct timeline *longest = report->leaks.holdings.timelines;
    for (size_t i = 0; i < report->processes->count; i++) {
        const struct timeline *timeline = &report->leaks.holdings.timelines[i];
        longest = timeline->instants.count > longest->instants.count ? timeline : longest;
    }
    if (longest->instants.count < 2 || !has_type(report, sample_type_name(SAMPLE_INUSE_SPACE))) {
        return;
    }
    const series_vector alone = {(struct series *)longest->series, 1, 1};
    struct chart chart = charts_of_timeline(longest, &report->leaks);
    bool has_line =
        longest->series->count > 1 && chart.columns.items[chart.columns.count - 1].line > 0;
    const char *line = has_line ? "resident memory" : NULL;
    fprintf(out, "<section id=\"timeline\"><h2>Live memory over time%s%s</h2>\n",
            report->processes->count > 1 ? ": " : "",
            report->processes->count > 1 ? markup_text(tables_describe(&alone)) : "");
    chart_write_legend(out, &chart, line);
    chart_write_areas(out, chart, line ? line : "");
    fputs("</section>\n", out);
}

static bool is_first(const struct report *report, const struct value_type *type) {
    return strcmp(type->type, report->options->first_type.type) == 0;
}

/* born_space is left out unless it was asked for, since it would repeat inuse_space. */
static bool is_shown(const struct report *report, const struct value_type *type) {
    return is_first(report, type) || !sample_type_is(type->type, SAMPLE_BORN_SPACE);
}

static void write_type_buttons(FILE *out, const struct report *report) {
    FOR_EACH (type, report->profile->types) {
        if (is_shown(report, type)) {
            fprintf(out, "<button data-type=\"%td\" aria-pressed=\"%s\">%s</button>",
                    type - report->profile->types.items, is_first(report, type) ? "true" : "false",
                    markup_text(temp_printable(type->type)));
        }
    }
}

static void write_for_each_type(FILE *out, const struct report *report,
                                void (*write)(FILE *, const struct report *, struct value_type)) {
    FOR_EACH (type, report->profile->types) {
        ptrdiff_t index = type - report->profile->types.items;
        if (is_shown(report, type)) {
            progress_show("Drawing", temp_printable(type->type), (size_t)index,
                          report->profile->types.count);
            fprintf(out, "<div data-type=\"%td\"%s>\n", index,
                    is_first(report, type) ? "" : " hidden");
            write(out, report, *type);
            fputs("</div>\n", out);
        }
    }
}

static void write_flame(FILE *out, const struct report *report, struct value_type type) {
    struct flame flame = flame_collect(report->processes, NULL, type);
    flame_graph_write_element(out, &flame);
    free(flame.stacks.items);
}

static void write_top(FILE *out, const struct report *report, struct value_type type) {
    struct top top = top_compute(report->processes, type, GRAIN_FUNCTION, false);
    fprintf(out, "<h2>Functions by %s</h2>\n", markup_text(temp_printable(type.type)));
    markup_table(out, tables_of_top(&top, false, report->options->limit));
    free(top.entries.items);
}

static void write_flames(FILE *out, const struct report *report) {
    write_for_each_type(out, report, write_flame);
}

static void write_tops(FILE *out, const struct report *report) {
    write_for_each_type(out, report, write_top);
}

static void write_sites(FILE *out, const struct report *report) {
    if (report->leaks.sites.count > 0) {
        fprintf(out,
                "<section id=\"leaks\"><h2>%s</h2><p class=\"faint\">" LEAK_TABLE_NOT_PROOF
                "</p>\n",
                report->leaks.after_exit ? "Never freed" : "Live memory by site");
        markup_table(out, leak_table_of_sites(&report->leaks, report->options->limit, false));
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
    write_bars(out, "live-sizes", "Live memory by block size",
               charts_of_sizes(report->processes, sample_type_name(SAMPLE_INUSE_SPACE)),
               format_bytes, "bytes");
    write_bars(out, "sizes", "Allocations by block size",
               charts_of_sizes(report->processes, sample_type_name(SAMPLE_ALLOC_OBJECTS)),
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

void report_write(FILE *out, const series_vector *processes, const struct report_options *options) {
    struct report report = {processes, options, series_latest(&processes->items[0])->profile,
                            leaks_find(processes, options->wrappers, options->suppressions),
                            churn_find(processes, options->wrappers, true)};
    markup_expand(out, ASSET_REPORT_HTML, fill, &report);
    leaks_free(&report.leaks);
    free(report.churn.sites.items);
}
