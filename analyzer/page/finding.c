#include "page/finding.h"

#include "analysis/thread_vote.h"
#include "page/chart.h"
#include "page/markup.h"
#include "page/page_stack.h"
#include "render/leak_table.h"
#include "render/reach_table.h"
#include "support/format.h"

#include <math.h>

static void begin(const struct page *page, enum style style, const char *label,
                  const struct frame *where) {
    fprintf(page->out, "<article class=\"finding %s\"><h3><b>%s</b> <code>%s</code></h3><div>\n",
            markup_class(style), label, markup_text(grouping_title(where)));
}

static void write_code(struct page *page, const struct example *example, const char *type) {
    page_stack_write_callers(page, example);
    page_stack_write_source(page, example);
    page_stack_write(page, example, type, true);
    fputs("</div>", page->out);
}

static const char *describe_size(const struct leak *leak) {
    struct interval interval = estimate_interval(&leak->live, ESTIMATE_Z_95);
    return leak->kind != SITE_HEAP || estimate_is_exact(&leak->live)
               ? leak_table_holdings(leak)
               : temp_format("%s (95%% interval: %s to %s)", leak_table_holdings(leak),
                             format_bytes(interval.low), format_bytes(interval.high));
}

static void write_evidence(const struct page *page, const struct leak *leak) {
    const struct judgement *judgement = &leak->judgement;
    markup_paragraph(page->out, STYLE_PLAIN, "It holds %s: %s.%s%s", describe_size(leak),
                     judgement->evidence,
                     judgement->verdict == VERDICT_GROWING
                         ? temp_format(" Its pace is %s.", leak_table_pace(leak))
                         : "",
                     leak->kind == SITE_HEAP ? "" : " " LEAK_TABLE_NOT_RESIDENT);
    const struct reach *reach = &leak->reach;
    if (reach->objects.value > 0) {
        markup_paragraph(page->out, STYLE_BAD, "Unreachable: %s%s in %s block%s, %s.",
                         estimate_is_exact(&reach->bytes) ? "" : "about ",
                         format_bytes((double)reach->bytes.value),
                         format_count((double)reach->objects.value),
                         reach->objects.value == 1 ? "" : "s", reach_table_describe_loss(leak));
    }
    if (reach->holders[0].root) {
        markup_paragraph(page->out, STYLE_PLAIN, "Its bytes are %s.", reach_table_describe(leak));
    }
}

static bool is_of_several_processes(const holding_set *set) {
    return holdings_count_of_part(set, 0) < set->count;
}

static void write_curve(const struct page *page, const struct leak *leak) {
    const struct judgement *judgement = &leak->judgement;
    struct curve curve = curve_of_holdings(&leak->holdings);
    if (curve.points.count > 1) {
        bool is_marked = judgement->verdict == VERDICT_GROWING &&
                         judgement->began > TIMELINE_WARM_UP * curve_last(&curve)->seconds;
        const char *what = leak->kind == SITE_HEAP ? "Live bytes" : "Mapped bytes";
        fputs("<figure>", page->out);
        chart_write_areas(page->out,
                          charts_of_curve(&curve, leak_table_curve_start(leak, &curve), what),
                          temp_format("%s of %s over time", what, leak->where.function),
                          is_marked ? judgement->began : NAN);
        fprintf(page->out, "<figcaption>%s over time.%s%s</figcaption></figure>", what,
                is_marked ? " The growth is shaded." : "",
                is_of_several_processes(&leak->holdings)
                    ? " Processes are added up at equal shares of their lives."
                    : "");
    }
    free(curve.points.items);
}

void finding_write_leak(struct page *page, const struct leak *leak) {
    enum verdict verdict = leak->judgement.verdict;
    bool is_lost = leak->reach.objects.value > 0;
    if (verdict == VERDICT_GROWING) {
        begin(page, STYLE_BAD, is_lost ? "Growing and lost" : "Growing", &leak->where);
    } else if (is_lost) {
        begin(page, STYLE_BAD, "Lost", &leak->where);
    } else {
        begin(page, verdict == VERDICT_UNCLEAR ? STYLE_DOUBTFUL : STYLE_FAINT,
              verdict == VERDICT_UNCLEAR ? "Unclear" : "Large, and bounded", &leak->where);
    }
    write_evidence(page, leak);
    write_code(page, is_lost && verdict != VERDICT_GROWING ? &leak->lost_example : &leak->example,
               leak->kind != SITE_HEAP ? SAMPLE_MAPPED_SPACE
               : leak->live.value > 0  ? sample_type_name(SAMPLE_INUSE_SPACE)
                                       : sample_type_name(SAMPLE_ALLOC_SPACE));
    write_curve(page, leak);
    fputs("</article>\n", page->out);
}

/* A profile has no history of allocations, so a site that churns shows its sizes instead. */
static void write_sizes(const struct page *page, const struct churn_site *site) {
    struct size_sums sums = {"allocations"};
    for (size_t i = 0; i < CHURN_CLASSES; i++) {
        sums.by_class[i] = fmax(0, site->objects_by_class[i]);
    }
    struct chart chart = charts_of_sizes(&sums);
    if (chart.columns.count > 1) {
        fputs("<figure>", page->out);
        chart_write_bars(page->out, chart,
                         temp_format("Allocations of %s by block size", site->where.function),
                         format_bytes, "count");
        fputs("<figcaption>Allocations by block size.</figcaption></figure>", page->out);
    } else {
        free(chart.columns.items);
    }
}

void finding_write_churn(struct page *page, const struct churn *churn,
                         const struct churn_site *site) {
    begin(page, STYLE_DOUBTFUL, "Churn", &site->where);
    markup_paragraph(
        page->out, STYLE_PLAIN, "It makes %s of all allocations%s, of %s on average: %s.",
        format_share(site->objects, churn->objects),
        churn->seconds > 0 ? temp_format(", %s a second", format_count(site->objects_per_second))
                           : "",
        format_bytes(site->bytes / site->objects), thread_vote_remark(site->advice, site->thread));
    write_code(page, &site->example, sample_type_name(SAMPLE_ALLOC_OBJECTS));
    write_sizes(page, site);
    fputs("</article>\n", page->out);
}

void finding_write_remainder(const struct page *page, size_t count, const char *kind) {
    if (count > page->options->limit) {
        markup_paragraph(page->out, STYLE_DOUBTFUL,
                         "These are %zu of the %zu %s. heapprof report -n 0 shows all of them.",
                         page->options->limit, count, kind);
    }
}
