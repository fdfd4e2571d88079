#include "page/growth_section.h"

#include "page/finding.h"
#include "page/markup.h"
#include "page/page_table.h"
#include "render/leak_table.h"
#include "render/reach_table.h"
#include "support/format.h"

#include <inttypes.h>

/* An unclear site gets a card if it holds this share of the heap. */
#define UNCLEAR_SHARE 0.1
/* It takes about this many samples of growth to be sure of finding it: see docs/leaks.md. */
#define SAMPLES_TO_BE_SURE 40

static void write_verdict(const struct page *page, enum style style, const char *text) {
    fprintf(page->out, "<p class=\"verdict %s\">%s</p>\n", markup_class(style), markup_text(text));
}

static void write_growth_verdict(const struct page *page, const struct survey *survey) {
    const struct leaks *leaks = &survey->leaks;
    const char *doubts = leak_table_doubts(leaks);
    int64_t rate = series_facts(survey->processes.items[0].series)->rate;
    const char *reach =
        rate > 1 ? temp_format(" At this rate of sampling, growth of less than %s can be missed.",
                               format_bytes(SAMPLES_TO_BE_SURE * (double)rate))
                 : "";
    if (leaks->growing > 0) {
        write_verdict(page, STYLE_BAD,
                      temp_format("%zu %s growing.", leaks->growing,
                                  leaks->growing == 1 ? "site is" : "sites are"));
    } else if (doubts || leaks->resident.direction == GAP_MORE_RESIDENT) {
        write_verdict(page, STYLE_DOUBTFUL,
                      temp_format("No site was found to grow, but that is no all-clear%s",
                                  doubts ? "." : ": most of the process is outside the heap."));
    } else if (leaks->sites.count == 0) {
        write_verdict(page, STYLE_FAINT, temp_format("No site holds any sampled memory.%s", reach));
    } else {
        write_verdict(page, leaks->holdings.scan.objects > 0 ? STYLE_FAINT : STYLE_GOOD,
                      temp_format("No growth: every site is bounded.%s", reach));
    }
    for (const char *line; (line = table_next_line(&doubts));) {
        markup_paragraph(page->out, STYLE_DOUBTFUL, "%s", line);
    }
}

static void write_loss_verdict(const struct page *page, const struct leaks *leaks) {
    const struct scan_totals *totals = &leaks->holdings.scan;
    const char *summary = reach_table_summary(totals);
    if (summary) {
        write_verdict(page,
                      totals->objects > 0                                   ? STYLE_BAD
                      : reach_is_all(totals) && totals->left_out.value == 0 ? STYLE_GOOD
                                                                            : STYLE_DOUBTFUL,
                      summary);
    }
    if (totals->unscanned == 0) {
        return;
    }
    const char *what = temp_format("which blocks are lost, and who holds the rest%s",
                                   totals->scanned > 0 ? ", in some of the processes" : "");
    if (leaks->running_pid > 0) {
        page_unmeasured(page, what, "While the program runs:",
                        temp_format("heapprof scan -o scan.pb.gz %" PRId64
                                    " && heapprof report scan.pb.gz",
                                    leaks->running_pid));
    } else {
        page_unmeasured(page, what, "Run it again with:", "heapprof run --leak-check -- COMMAND");
    }
}

static void write_findings(struct page *page, const struct survey *survey) {
    const struct leaks *leaks = &survey->leaks;
    size_t growing = 0;
    FOR_EACH (leak, leaks->sites) {
        if (leak->judgement.verdict == VERDICT_GROWING && growing++ < page->options->limit) {
            finding_write_leak(page, leak);
        }
    }
    finding_write_remainder(page, growing, "sites that grow");
    size_t lost = 0;
    leak_order order = leaks_lost_first(leaks);
    FOR_EACH (leak, order) {
        if ((*leak)->reach.objects.value > 0 && (*leak)->judgement.verdict != VERDICT_GROWING &&
            lost++ < page->options->limit) {
            finding_write_leak(page, *leak);
        }
    }
    free(order.items);
    finding_write_remainder(page, lost, "other sites that have lost blocks");
    double heap = (double)survey_top(survey, sample_type_name(SAMPLE_INUSE_SPACE))->total.value;
    FOR_EACH (leak, leaks->sites) {
        if (leak->judgement.verdict == VERDICT_UNCLEAR && leak->reach.objects.value <= 0 &&
            leak->kind == SITE_HEAP && heap > 0 && leaks_size(leak) > UNCLEAR_SHARE * heap) {
            finding_write_leak(page, leak);
        }
    }
}

static void write_tables(struct page *page, const struct leaks *leaks) {
    if (leaks->holdings.scan.objects > 0) {
        page_table_write_folded(page, reach_table_of_lost(leaks, SIZE_MAX), "lost",
                                "All sites that have lost blocks", SAMPLE_UNREACHABLE_SPACE);
    }
    page_table_write_folded(
        page, leak_table_of_sites(leaks, LEAK_TABLE_HEAP, SIZE_MAX, false), "leaks",
        leaks->after_exit ? "All sites that held memory to the end" : "All sites that hold memory",
        sample_type_name(SAMPLE_INUSE_SPACE));
    struct table mapped = leak_table_of_sites(leaks, LEAK_TABLE_MAPPED, SIZE_MAX, false);
    if (mapped.rows.count > 0) {
        table_add_line(&mapped.footnotes, LEAK_TABLE_NOT_RESIDENT);
    }
    page_table_write_folded(page, mapped, "mapped", "All sites of mappings and threads",
                            SAMPLE_MAPPED_SPACE);
    if (leaks->holdings.set_aside.count > 0) {
        markup_paragraph(page->out, STYLE_FAINT, "%s",
                         set_aside_describe(&leaks->holdings.set_aside));
    }
}

static void write_without_stacks(struct page *page, const struct leaks *leaks) {
    write_loss_verdict(page, leaks);
    page_table_write(page, reach_table_of_lost(leaks, SIZE_MAX), "Lost blocks", NULL);
    page_table_write(page, reach_table_of_held(leaks, SIZE_MAX), "Who holds the rest", NULL);
    page_unmeasured(page, "which code allocated the blocks, and what grows",
                    "Run it again with:", "heapprof run -- COMMAND");
}

void growth_section_write(struct page *page, const struct survey *survey) {
    const struct leaks *leaks = &survey->leaks;
    page_begin_section(page, "growth", "What grows, and what is lost");
    if (leaks->holdings.scan.lacks_stacks) {
        write_without_stacks(page, leaks);
    } else {
        write_growth_verdict(page, survey);
        write_loss_verdict(page, leaks);
        write_findings(page, survey);
        write_tables(page, leaks);
    }
    page_end_section(page);
}
