#include "page/size_section.h"

#include "page/finding.h"
#include "page/markup.h"
#include "page/page_table.h"
#include "render/account_text.h"
#include "render/cells.h"
#include "render/resident_text.h"
#include "render/tables.h"
#include "support/format.h"

#include <inttypes.h>
#include <math.h>

/* A site that does not grow gets a card if it holds this share of the heap. */
#define LARGE_SHARE 0.2
/* Our own tables are mentioned if they may be this share of the resident set. */
#define NOTEWORTHY_SHARE 0.1
#define SITES_OF_A_PART 5

/* These are the style's layers. */
static const int COLOURS[PART_COUNT] = {
    [PART_HEAP_LIVE] = 1, [PART_HEAP_FREE] = 0, [PART_HEAP_OVERHEAD] = 2,
    [PART_MAPPED] = 4,    [PART_STACKS] = 5,    [PART_FILES] = 3,
    [PART_SHARED] = 7,    [PART_PROFILER] = 8,  [PART_OTHER] = 6};

struct part {
    const char *name;
    double bytes;
    int colour;
};

static void write_total(const struct page *page, const struct top *top, const char *words) {
    if (top) {
        fprintf(page->out, "<li>%s<b>%s</b> %s</li>",
                estimate_is_exact(&top->total) ? "" : "about ",
                format_value((double)top->total.value, top->type.unit), words);
    }
}

static void write_totals(const struct page *page, const struct survey *survey) {
    const struct dump *facts = series_facts(survey->processes.items[0].series);
    bool is_one = survey->processes.count == 1;
    fputs("<ul class=\"totals\">", page->out);
    if (facts->resident.known != 0) {
        fprintf(page->out, "<li><b>%s</b> resident%s</li>",
                format_bytes((double)facts->resident.bytes[RESIDENT_TOTAL]),
                is_one ? "" : " in the largest process");
    }
    bool is_filtered = survey->leaks.blind_spots.filtered_bytes > 0;
    write_total(page, survey_top(survey, sample_type_name(SAMPLE_INUSE_SPACE)),
                temp_format("asked for in live blocks%s%s",
                            is_one ? "" : ", in all their last dumps",
                            is_filtered ? ", after --focus and --ignore" : ""));
    write_total(page, survey_top(survey, sample_type_name(SAMPLE_PEAK_SPACE)),
                temp_format("%s%s", is_one ? "at the peak" : "at their peaks",
                            facts->rate != 1 ? " (sampled, so it reads high)" : ""));
    write_total(page, survey_top(survey, SAMPLE_MAPPED_SPACE), "in mappings and stacks");
    fputs("</ul>\n", page->out);
}

static void write_bar(const struct page *page, const struct part *parts, size_t count) {
    const char *list = NULL;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].bytes > 0) {
            list = temp_format("%s%s%s %s", list ? list : "", list ? "; " : "", parts[i].name,
                               format_bytes(parts[i].bytes));
        }
    }
    fprintf(page->out, "<div class=\"bar\" role=\"img\" aria-label=\"Resident memory: %s\">",
            list ? list : "none");
    for (size_t i = 0; i < count; i++) {
        fprintf(page->out, "<span class=\"layer%d\" style=\"flex-grow:%.0f\"></span>",
                parts[i].colour, parts[i].bytes > 0 ? parts[i].bytes : 0);
    }
    fputs("</div><ul class=\"legend\">", page->out);
    for (size_t i = 0; i < count; i++) {
        if (parts[i].bytes > 0) {
            fprintf(page->out, "<li class=\"layer%d\"><b>%s</b> %s</li>", parts[i].colour,
                    format_bytes(parts[i].bytes), parts[i].name);
        }
    }
    fputs("</ul>\n", page->out);
}

static const char *describe_process(const struct series *process) {
    return tables_describe(&(series_vector){(struct series *)process, 1, 1});
}

static void write_account(struct page *page, const struct survey *survey) {
    struct statement statement;
    if (!account_sites_find(&statement, series_latest(survey->accounted),
                            &survey->dataset->wrappers)) {
        return;
    }
    struct part parts[PART_COUNT];
    for (enum figure i = 0; i < PART_COUNT; i++) {
        parts[i] = (struct part){account_text_part_name(&statement.account, i),
                                 (double)statement.account.figures[i], COLOURS[i]};
    }
    int64_t others = statement.account.figures[FIGURE_PROCESSES] - 1;
    if (others > 0 || survey->processes.count > 1) {
        markup_paragraph(
            page->out, STYLE_FAINT, "The parts are of %s%s.", describe_process(survey->accounted),
            others > 0 ? temp_format(", with %" PRId64 " more beneath it", others) : "");
    }
    write_bar(page, parts, PART_COUNT);
    page_table_write_folded(page, account_text_table_of_parts(&statement.account), "parts",
                            "The parts in figures", NULL);
    struct prose prose = page_table_prose(page);
    account_text_explain(&prose, &statement, SITES_OF_A_PART, false);
    free(statement.sites.items);
}

static void write_kernel_figures(const struct page *page, const struct dump *facts) {
    const struct resident_reading *reading = &facts->resident;
    if (resident_knows(reading, RESIDENT_ANONYMOUS)) {
        const struct part parts[] = {
            {"anonymous: the heap, stacks and private mappings",
             (double)reading->bytes[RESIDENT_ANONYMOUS], COLOURS[PART_HEAP_LIVE]},
            {"files, such as the program's code", (double)reading->bytes[RESIDENT_FILE],
             COLOURS[PART_FILES]},
            {"shared memory", (double)reading->bytes[RESIDENT_SHARED], COLOURS[PART_SHARED]}};
        write_bar(page, parts, COUNT_OF(parts));
    }
    if (reading->bytes[RESIDENT_SWAP] > 0) {
        markup_paragraph(page->out, STYLE_PLAIN, "%s more is swapped out.",
                         format_bytes((double)reading->bytes[RESIDENT_SWAP]));
    }
}

static void write_without_account(const struct page *page, const struct survey *survey) {
    const struct dump *facts = series_facts(survey->processes.items[0].series);
    if (survey->processes.count > 1 && facts->resident.known != 0) {
        markup_paragraph(page->out, STYLE_FAINT, "The largest is %s.",
                         describe_process(survey->processes.items[0].series));
    }
    write_kernel_figures(page, facts);
    double own = (double)survey->processes.items[0].profiler_bytes;
    double resident = (double)facts->resident.bytes[RESIDENT_TOTAL];
    if (resident > 0 && own > NOTEWORTHY_SHARE * resident) {
        markup_paragraph(page->out, STYLE_PLAIN,
                         "Up to %s of that is heapprof's own tables, which heapprof run keeps in "
                         "shared memory. A larger HEAPPROF_RATE makes them smaller.",
                         format_bytes(fmin(own, resident)));
    }
    const char *gap = resident_text_describe(&survey->leaks.resident);
    if (gap) {
        fprintf(page->out, "<p class=\"verdict doubtful\">%s</p>\n", markup_text(gap));
    }
    page_unmeasured(
        page,
        facts->resident.known != 0
            ? "how much of the resident memory is live heap, free heap, mappings or stacks"
            : "the resident memory, and which parts it has",
        "While the program runs:",
        temp_format("heapprof memory -o memory.pb.gz %s && heapprof report memory.pb.gz",
                    facts->has_ended || facts->pid <= 0 ? "PID"
                                                        : temp_format("%" PRId64, facts->pid)));
}

static void write_processes(struct page *page, const struct survey *survey) {
    struct table table = {.columns = {{"resident"}, {"live heap"}, {"process", .is_text = true}}};
    FOR_EACH (process, survey->processes) {
        const struct dump *facts = series_facts(process->series);
        VECTOR_PUSH(
            table.rows,
            {.cells = {facts->resident.known != 0
                           ? cells_value((double)facts->resident.bytes[RESIDENT_TOTAL], "bytes")
                           : (struct cell){"unknown", 0, STYLE_FAINT},
                       cells_value((double)process->live.value, "bytes"),
                       {temp_format("%s%s", describe_process(process->series),
                                    facts->has_ended ? ", ended" : "")}}});
    }
    table_add_line(&table.footnotes, "Pages that processes share are resident in each of them.");
    page_table_write_folded(page, table, "processes", "All processes", NULL);
}

static void write_large_sites(struct page *page, const struct survey *survey) {
    const struct top *live = survey_top(survey, sample_type_name(SAMPLE_INUSE_SPACE));
    FOR_EACH (leak, survey->leaks.sites) {
        if (live && leak->kind == SITE_HEAP && leak->judgement.verdict == VERDICT_BOUNDED &&
            leak->reach.objects.value <= 0 &&
            (double)leak->live.value > LARGE_SHARE * (double)live->total.value) {
            finding_write_leak(page, leak);
        }
    }
}

void size_section_write(struct page *page, const struct survey *survey) {
    page_begin_section(page, "size", "How large it is");
    write_totals(page, survey);
    if (survey->accounted) {
        write_account(page, survey);
    } else {
        write_without_account(page, survey);
    }
    if (survey->processes.count > 1) {
        write_processes(page, survey);
    }
    write_large_sites(page, survey);
    page_end_section(page);
}
