#include "page/report.h"

#include "page/chart.h"
#include "page/finding.h"
#include "page/growth_section.h"
#include "page/markup.h"
#include "page/page_table.h"
#include "page/size_section.h"
#include "page/timeline_section.h"
#include "render/tables.h"
#include "render/time_text.h"
#include "support/format.h"
#include "support/progress.h"

static void write_churn(struct page *page, const struct churn *churn) {
    page_begin_section(page, "churn", "What churns");
    size_t count = 0;
    FOR_EACH (site, churn->sites) {
        count += site->kind != CHURN_ORDINARY;
    }
    markup_paragraph(page->out, STYLE_PLAIN, "%s allocations of %s in all%s.%s",
                     format_count(churn->objects), format_bytes(churn->bytes),
                     churn->seconds > 0 ? temp_format(", in %s", format_seconds(churn->seconds))
                                        : "",
                     count > 0 ? "" : " No site has a pattern with a known remedy.");
    if (!churn->knows_lifetimes) {
        page_unmeasured(page, "which blocks are short-lived",
                        "Run it again with:", "heapprof run -- COMMAND");
    }
    size_t shown = 0;
    FOR_EACH (site, churn->sites) {
        if (site->kind != CHURN_ORDINARY && shown++ < page->options->limit) {
            finding_write_churn(page, churn, site);
        }
    }
    finding_write_remainder(page, count, "sites that churn");
    struct table table = tables_of_churn(churn, SIZE_MAX);
    for (size_t i = 0; i < table.rows.count; i++) {
        table.rows.items[i].example = &churn->sites.items[i].example;
    }
    page_table_write_folded(page, table, "allocating", "All sites that allocate",
                            sample_type_name(SAMPLE_ALLOC_OBJECTS));
    page_end_section(page);
}

static void write_flames(struct page *page, const struct survey *survey) {
    page_begin_section(page, "flames", "Flame graph");
    page_write_type_buttons(page);
    page_write_flame(page);
    page_end_section(page);
    fputs("<section id=\"functions\">", page->out);
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        const char *type = temp_printable(survey->types[i].type);
        const char *title = temp_format("Functions by %s", type);
        progress_show("Listing", type, i, survey->flame.type_count);
        page_begin_type(page, i);
        fprintf(page->out, "<h2>%s</h2>\n", markup_text(title));
        page_table_write(page, tables_of_top(&survey->tops[i], false, SIZE_MAX), title, NULL);
        page_end_type(page);
    }
    page_end_section(page);
}

static void write_bars(const struct page *page, const char *id, const char *heading,
                       struct chart chart, const char *(*label)(double), const char *unit) {
    if (chart.columns.count > 0) {
        page_begin_section(page, id, heading);
        chart_write_bars(page->out, chart, heading, label, unit);
        if (label == format_seconds) {
            chart_write_legend(page->out, &chart, NULL);
        }
        page_end_section(page);
    }
}

static void write_charts(const struct page *page, const struct survey *survey) {
    fputs("<div class=\"charts\">", page->out);
    write_bars(page, "births", "Live memory by time of birth", charts_of_births(&survey->leaks),
               format_seconds, "bytes");
    write_bars(page, "live-sizes", "Live memory by block size",
               charts_of_sizes(&survey->live_sizes), format_bytes, "bytes");
    write_bars(page, "sizes", "Allocations by block size", charts_of_sizes(&survey->sizes),
               format_bytes, "count");
    fputs("</div>\n", page->out);
}

static void write_time(struct page *page, const struct dataset *dataset) {
    struct time_spent spent = time_spent_compute(dataset);
    struct prose prose = page_table_prose(page);
    page_begin_section(page, "time", "Where it goes");
    time_text_sum_up(&prose, &spent);
    time_text_states(&prose, &spent, SIZE_MAX);
    time_text_allocator(&prose, &spent, SIZE_MAX);
    page_end_section(page);
    time_spent_free(&spent);
}

static void write_main(struct page *page, const void *context) {
    const struct survey *survey = context;
    page_write_remarks(page, &survey->remarks);
    if (survey_top(survey, sample_type_name(SAMPLE_INUSE_SPACE))) {
        size_section_write(page, survey);
        growth_section_write(page, survey);
        timeline_section_write(page, survey);
    } else if (dataset_is_timed(survey->dataset)) {
        write_time(page, survey->dataset);
    } else {
        page_unmeasured(page,
                        "what is live and what grows, since this is no profile of a live heap",
                        "Run the program with:", "heapprof run -- COMMAND");
    }
    if (survey->churn.sites.count > 0) {
        write_churn(page, &survey->churn);
    }
    write_flames(page, survey);
    write_charts(page, survey);
}

void report_write(FILE *out, const struct dataset *dataset, const struct page_options *options) {
    struct survey survey;
    survey_make(&survey, dataset);
    struct page page = {out, options, &survey.flame, dataset->type.type,
                        dataset_latest_time(dataset)};
    page_write(&page, tables_describe(&dataset->processes), write_main, &survey);
    survey_free(&survey);
}
