#include "render/leak_table.h"

#include "render/cells.h"
#include "render/reach_table.h"
#include "render/sparkline.h"
#include "support/format.h"

#include <inttypes.h>
#include <math.h>

/* A site that is not growing and holds less than this share of the heap explains nothing. */
#define SMALL 0.01
/* The share is larger for a site with too few samples to judge. */
#define SMALL_IF_ROUGH 0.05
/* Growth that fills less of the run than this would be one bar, so its curve is drawn closer up. */
#define RECENT 0.15
#define CLOSE_UP_FACTOR 3

enum { RANK_SMALL = VERDICT_BOUNDED + 1 };

static bool is_in(const struct leak *leak, enum leak_table_part part) {
    return (leak->kind == SITE_HEAP) == (part == LEAK_TABLE_HEAP);
}

/* A mapping that is small beside the heap explains nothing either, but not the other way round:
 * what is mapped need not be resident. */
static double total_size(const struct leaks *leaks, enum leak_table_part part) {
    double total = 0;
    FOR_EACH (leak, leaks->sites) {
        total += leak->kind == SITE_HEAP || part == LEAK_TABLE_MAPPED ? leaks_size(leak) : 0;
    }
    return total;
}

size_t leak_table_count(const struct leaks *leaks, enum leak_table_part part, bool only_growing) {
    size_t count = 0;
    FOR_EACH (leak, leaks->sites) {
        count += is_in(leak, part) && (!only_growing || leak->judgement.verdict == VERDICT_GROWING);
    }
    return count;
}

static const char *count_pieces(const struct leak *leak) {
    return temp_format("%" PRId64 " %s%s", leak->pieces, SITE_KIND_NAMES[leak->kind],
                       leak->pieces == 1 ? "" : "s");
}

const char *leak_table_holdings(const struct leak *leak) {
    const char *bytes = format_bytes((double)leak->live.value);
    return leak->kind == SITE_HEAP ? bytes
           : leak->kind == SITE_MAPPING
               ? temp_format("%s in %s", bytes, count_pieces(leak))
               : temp_format("%s in the stacks of %s, running or never joined", bytes,
                             count_pieces(leak));
}

static unsigned rank_of(const struct leak *leak, double total) {
    enum verdict verdict = leak->judgement.verdict;
    double small = leak->judgement.settling_rate > 0 ? SMALL_IF_ROUGH : SMALL;
    return verdict != VERDICT_GROWING && leaks_size(leak) < small * total ? RANK_SMALL : verdict;
}

static const char *doubling(const struct judgement *judgement) {
    double seconds = judgement_doubling_seconds(judgement);
    return judgement->until_shutdown || !isfinite(seconds) ? NULL : format_duration(seconds);
}

const char *leak_table_pace(const struct leak *leak) {
    const char *pace = format_change(leak->judgement.bytes_per_minute, "bytes");
    const char *time = doubling(&leak->judgement);
    return time ? temp_format("%s a minute, which doubles it in %s", pace, time)
                : temp_format("%s a minute", pace);
}

double leak_table_curve_start(const struct leak *leak, const struct curve *curve) {
    const struct judgement *judgement = &leak->judgement;
    double end = curve_last(curve)->seconds;
    bool is_recent = judgement->verdict == VERDICT_GROWING && !judgement->is_by_births &&
                     end - judgement->began < RECENT * end;
    return is_recent ? end - CLOSE_UP_FACTOR * (end - judgement->began) : 0;
}

static struct cell draw_curve(const struct leak *leak, const char **remark) {
    const struct judgement *judgement = &leak->judgement;
    struct cell cell = {EMPTY_STRING, judgement->grown_bytes, STYLE_PLAIN};
    if (judgement->is_by_births) {
        return cell;
    }
    struct curve curve = curve_of_holdings(&leak->holdings);
    bool grows = judgement->verdict == VERDICT_GROWING;
    double end = curve_last(&curve)->seconds;
    double from = leak_table_curve_start(leak, &curve);
    if (from > 0) {
        *remark =
            temp_format("%s; the curve shows the last %s", *remark, format_seconds(end - from));
    }
    cell.text = sparkline_draw(&curve, from, grows);
    free(curve.points.items);
    return cell;
}

struct cell leak_table_verdict(const struct judgement *judgement) {
    static const enum style styles[] = {[VERDICT_GROWING] = STYLE_BAD,
                                        [VERDICT_UNCLEAR] = STYLE_DOUBTFUL,
                                        [VERDICT_BOUNDED] = STYLE_GOOD};
    enum verdict verdict = judgement->verdict;
    return (struct cell){judgement->until_shutdown ? "growing, until shutdown"
                                                   : judgement_verdict_name(verdict),
                         (double)verdict, styles[verdict]};
}

struct cell leak_table_pace_cell(const struct judgement *judgement) {
    double pace = judgement->bytes_per_minute;
    return (struct cell){judgement->verdict == VERDICT_UNCLEAR ? "?" : format_change(pace, "bytes"),
                         pace, STYLE_PLAIN};
}

/* With the interpreter's frames hidden, its own mappings seem to come straight from a line. */
static bool is_of_python_arenas(const struct leak *leak) {
    enum { ARENA = 1 << 20, OLD_ARENA = 256 << 10 };
    int64_t bytes = leak->live.value;
    return leak->kind == SITE_MAPPING &&
           (bytes == leak->pieces * ARENA || bytes == leak->pieces * OLD_ARENA) &&
           strcmp(stack_store_frame(&leak->example.stack, 0)->library, VIEW_PYTHON) == 0;
}

static struct table_row row_of_leak(const struct leak *leak) {
    const struct judgement *judgement = &leak->judgement;
    enum verdict verdict = judgement->verdict;
    const char *remark = judgement->evidence;
    if (doubling(judgement)) {
        remark = temp_format("%s; doubles in %s at this pace", remark, doubling(judgement));
    }
    if (leak->kind == SITE_THREAD_STACK && verdict == VERDICT_GROWING) {
        remark = temp_format("threads that still run or were never joined; %s", remark);
    }
    if (is_of_python_arenas(leak)) {
        remark = temp_format("Python's arenas, by the line that found them full "
                             "(HEAPPROF_PYTHON=objects tells what fills them); %s",
                             remark);
    }
    struct cell curve = draw_curve(leak, &remark);
    const char *holders = reach_table_describe(leak);
    remark = holders ? temp_format("%s; %s", remark, holders) : remark;
    struct table_row row = {
        .cells = {leak_table_verdict(judgement), cells_value((double)leak->live.value, "bytes"),
                  leak->kind == SITE_HEAP
                      ? cells_interval(&leak->live, "bytes")
                      : (struct cell){count_pieces(leak), (double)leak->pieces, STYLE_PLAIN},
                  leak_table_pace_cell(judgement), curve, cells_frame(&leak->where)},
        .remark = remark,
        .example = &leak->example};
    return row;
}

static void sum_up_small(struct table *table, const struct leaks *leaks, enum leak_table_part part,
                         double total) {
    size_t count = 0;
    size_t unclear = 0;
    double bytes = 0;
    FOR_EACH (leak, leaks->sites) {
        if (is_in(leak, part) && rank_of(leak, total) == RANK_SMALL) {
            count++;
            unclear += leak->judgement.verdict == VERDICT_UNCLEAR;
            bytes += leaks_size(leak);
        }
    }
    if (count > 0) {
        table_add_line(
            &table->footnotes,
            temp_format("Small sites that are not shown: %zu, with %s in all. Unclear among "
                        "them: %zu. -n 0 shows every site.",
                        count, format_bytes(bytes), unclear));
    }
}

struct table leak_table_of_sites(const struct leaks *leaks, enum leak_table_part part, size_t limit,
                                 bool sums_up_small) {
    struct table table = {.columns = {{"verdict", .is_text = true},
                                      {"live"},
                                      {"95% interval", .optional = true},
                                      {"a minute"},
                                      {"over time", .is_text = true},
                                      {"site", .is_text = true}}};
    if (part == LEAK_TABLE_MAPPED) {
        table.columns[1] = (struct column){"mapped"};
        table.columns[2] = (struct column){"in"};
    }
    double total = total_size(leaks, part);
    if (sums_up_small) {
        sum_up_small(&table, leaks, part, total);
    }
    for (unsigned rank = 0; rank <= (sums_up_small ? VERDICT_BOUNDED : RANK_SMALL); rank++) {
        FOR_EACH (leak, leaks->sites) {
            if (is_in(leak, part) && rank_of(leak, total) == rank &&
                table_has_room(&table, limit)) {
                VECTOR_PUSH(table.rows, row_of_leak(leak));
            }
        }
    }
    return table;
}

struct table leak_table_of_never_freed(const struct leaks *leaks, size_t limit) {
    struct table table = {.columns = {{"never freed"}, {"site", .is_text = true}}};
    FOR_EACH (leak, leaks->sites) {
        if (leak->never_freed > 0 && table_has_room(&table, limit)) {
            VECTOR_PUSH(table.rows, {.cells = {cells_value((double)leak->never_freed, "bytes"),
                                               cells_frame(&leak->where)}});
        }
    }
    return table;
}

/* Heap and mapped bytes are never added up. */
static const char *two_amounts(double heap, double mapped) {
    const char *more = temp_format("%s of mappings or stacks", format_bytes(mapped));
    return mapped <= 0 ? format_bytes(heap)
           : heap <= 0 ? more
                       : temp_format("%s, and %s", format_bytes(heap), more);
}

static void add_unjudged(const char **lines, const char *why, int64_t heap, int64_t mapped) {
    if (heap > 0 || mapped > 0) {
        table_add_line(lines, temp_format("%s: %s. That was not judged.", why,
                                          two_amounts((double)heap, (double)mapped)));
    }
}

const char *leak_table_blind_spots(const struct leaks *leaks) {
    const struct blind_spots *spots = &leaks->blind_spots;
    const char *lines = NULL;
    add_unjudged(&lines, "Suppressed", leaks->holdings.suppressed_bytes,
                 leaks->holdings.suppressed_mapped_bytes);
    add_unjudged(&lines, "Filtered out by --focus or --ignore", spots->filtered_bytes,
                 spots->filtered_mapped_bytes);
    if (spots->is_damaged) {
        table_add_line(&lines,
                       "The profiler lost some of what it should have recorded, so a site may be "
                       "missing or misjudged. Its warnings say what.");
    }
    if (leaks->is_by_births) {
        table_add_line(&lines,
                       "Sites without a history of their live bytes were judged by the ages of "
                       "their blocks and by a trend over dumps. That is weaker: it can take a "
                       "cache for a leak, and miss a backlog or a recent leak.");
    }
    return lines;
}

const char *leak_table_doubts(const struct leaks *leaks) {
    const char *lines = NULL;
    double unclear_heap = 0;
    double unclear_mapped = 0;
    FOR_EACH (leak, leaks->sites) {
        if (leak->judgement.verdict == VERDICT_UNCLEAR) {
            *(leak->kind == SITE_HEAP ? &unclear_heap : &unclear_mapped) += leaks_size(leak);
        }
    }
    if (leaks->unclear > 0) {
        table_add_line(&lines, temp_format("The unclear sites hold %s, and may be growing.",
                                           two_amounts(unclear_heap, unclear_mapped)));
    }
    const char *more = leak_table_blind_spots(leaks);
    return lines && more ? temp_format("%s%s", lines, more) : lines ? lines : more;
}
