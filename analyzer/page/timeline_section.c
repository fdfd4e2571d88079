#include "page/timeline_section.h"

#include "page/assets.h"
#include "page/chart.h"
#include "page/markup.h"
#include "page/packed.h"
#include "support/format.h"

#include <math.h>

static void write_figure(FILE *json, size_t index, double figure) {
    fputs(index > 0 ? "," : "", json);
    if (isfinite(figure)) {
        fprintf(json, "%.0f", figure);
    } else {
        fputs("null", json);
    }
}

static void write_figures(FILE *json, const char *key, const double *figures, size_t count) {
    fprintf(json, "\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        write_figure(json, i, figures[i]);
    }
    fputs("],", json);
}

/* Each label is precise enough to differ from those beside it. */
static void write_times(FILE *json, const struct calendar *calendar) {
    const double *seconds = calendar->seconds.items;
    size_t count = calendar->seconds.count;
    fputs("\"milliseconds\":[", json);
    for (size_t i = 0; i < count; i++) {
        write_figure(json, i, 1e3 * seconds[i]);
    }
    fputs("],\"labels\":[", json);
    for (size_t i = 0; i < count; i++) {
        double step = fmin(i > 0 ? seconds[i] - seconds[i - 1] : INFINITY,
                           i + 1 < count ? seconds[i + 1] - seconds[i] : INFINITY);
        fprintf(json, "%s\"%s\"", i > 0 ? "," : "", format_moment(seconds[i], step));
    }
    fputs("],", json);
}

static void write_site(FILE *json, const struct page *page, const struct site_curve *curve,
                       size_t count) {
    const struct heap_site *site = &curve->site;
    const struct calendar_point *highest = curve->points;
    fputs("{\"live\":[", json);
    for (size_t i = 0; i < count; i++) {
        write_figure(json, i, curve->points[i].live);
        highest = curve->points[i].live > highest->live ? &curve->points[i] : highest;
    }
    fputs("],\"kept\":[", json);
    for (size_t i = 0; i < count; i++) {
        write_figure(json, i, curve->points[i].kept);
    }
    fputs("],\"variancePerByte\":", json);
    write_figure(json, 0, highest->sampling_variance / highest->live);
    bool holds = site->leak && site->leak->live.value > 0;
    fprintf(json, ",\"verdict\":\"%s\",\"type\":\"%s\",\"path\":\"%s\",\"name\":",
            site->leak ? judgement_verdict_name(site->leak->judgement.verdict) : "all freed",
            sample_type_name(holds ? SAMPLE_INUSE_SPACE : SAMPLE_ALLOC_SPACE),
            flame_data_path(&page->flame_data, &site->example.stack, site->example.depth));
    packed_write_string(json, grouping_title(&site->where));
    fputc('}', json);
}

static char *pack(const struct page *page, const struct survey *survey,
                  const struct site_curves *curves) {
    size_t count = survey->calendar.seconds.count;
    struct packing packing;
    packed_begin(&packing);
    fprintf(packing.json, "{\"rangeLeftOut\":%.0f,", curves->range_left_out);
    write_times(packing.json, &survey->calendar);
    write_figures(packing.json, "total", curves->total, count);
    write_figures(packing.json, "resident", survey->resident, count);
    fputs("\"sites\":[", packing.json);
    FOR_EACH (curve, curves->sites) {
        fputs(curve == curves->sites.items ? "" : ",", packing.json);
        write_site(packing.json, page, curve, count);
    }
    fputs("]}", packing.json);
    return packed_finish(&packing);
}

static void fill_span(FILE *out, const char *word, const void *packed) {
    (void)word;
    fputs(packed, out);
}

static size_t count_resident_columns(const struct survey *survey) {
    size_t count = 0;
    for (size_t i = 0; i < survey->calendar.seconds.count; i++) {
        count += survey->resident[i] > 0;
    }
    return count;
}

static void write_timeline(const struct page *page, const struct survey *survey) {
    bool is_one = survey->processes.count == 1;
    size_t readings = count_resident_columns(survey);
    struct site_curves curves = site_curves_find(&survey->leaks, &survey->calendar);
    struct chart chart = charts_of_timeline(&curves, &survey->calendar, survey->resident);
    for (size_t i = 0; readings < 2 && i < chart.columns.count; i++) {
        chart.columns.items[i].line = 0;
    }
    chart_write_legend(page->out, &chart,
                       readings < 2 ? NULL
                       : is_one     ? "resident memory"
                                    : "resident memory, with shared pages counted in each process");
    chart_write_areas(page->out, chart, "The live heap over time, by site", NAN);
    char *packed = pack(page, survey, &curves);
    markup_expand(page->out, ASSET_SPAN_HTML, fill_span, packed);
    free(packed);
    site_curves_free(&curves);
    if (!is_one) {
        markup_paragraph(page->out, STYLE_FAINT,
                         "All %zu processes are added up, each from its start to its end. One that "
                         "was still running counts as it was at its last dump from then on.",
                         survey->processes.count);
    }
    if (readings < 2) {
        page_unmeasured(page, "the resident memory over time",
                        "Run it again with:", "heapprof run -- COMMAND");
    }
}

static bool tells_of_time(const struct survey *survey) {
    bool tells = false;
    FOR_EACH (process, survey->processes) {
        tells |= process->series->count > 1 || series_facts(process->series)->has_history;
    }
    return tells && survey->calendar.seconds.count > 1;
}

void timeline_section_write(struct page *page, const struct survey *survey) {
    page_begin_section(page, "timeline", "When it grew");
    if (tells_of_time(survey)) {
        write_timeline(page, survey);
    } else {
        page_unmeasured(
            page, "the heap over time, since this file has no history",
            "Give several dumps of the process, or run it again with:", "heapprof run -- COMMAND");
    }
    page_end_section(page);
}
