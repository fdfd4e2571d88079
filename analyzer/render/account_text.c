#include "render/account_text.h"

#include "analysis/account_advice.h"
#include "render/cells.h"
#include "render/stack.h"
#include "support/format.h"

#include <inttypes.h>

/* A part is explained if it has this share of the resident set. Below the first size that is no
 * reason, and above the second none is needed. */
#define LARGE_SHARE 0.1
#define SMALL_BYTES (4 << 20)
#define LARGE_BYTES (256 << 20)
/* A site is listed if it has this share of its part, and gets its stack if it has this one. */
#define LISTED_SHARE 0.02
#define SHARE_WITH_STACK 0.2
/* From this many samples on, an estimate is good to a fifth. */
#define ENOUGH_SAMPLES 100

static const struct {
    const char *name;
    const char *behind; /* the heading for the charges of `kind`, or NULL */
    enum charge_kind kind;
    const char *remark;
} PARTS[PART_COUNT] = {
    [PART_HEAP_LIVE] = {"live heap", "allocated by", CHARGE_HEAP},
    [PART_HEAP_FREE] = {"free heap that the allocator keeps"},
    [PART_HEAP_OVERHEAD] = {"the allocator's overhead",
                            .remark =
                                "It goes with the number of blocks, and not with their size."},
    [PART_MAPPED] = {"the program's own mappings and globals", "mapped by", CHARGE_MAPPED},
    [PART_STACKS] = {"thread stacks", "started by", CHARGE_STACKS},
    [PART_FILES] = {"files", "file, or who mapped it", CHARGE_FILES,
                    "The kernel can drop these pages when it needs the memory."},
    [PART_SHARED] = {"shared memory", "name, or who mapped it", CHARGE_SHARED},
    [PART_PROFILER] = {"heapprof itself",
                       .remark = "It goes with the number of samples, which HEAPPROF_RATE sets."},
    [PART_OTHER] = {"other", "what is known of it", CHARGE_OTHER},
};

struct printing {
    const struct prose *prose;
    const struct statement *statement;
    const int64_t *figures;
    size_t limit;
    bool shows_all;
    const char **footnotes; /* of all the tables, which are printed once */
};

static const char *size_of(const struct printing *printing, enum figure figure) {
    return format_bytes((double)printing->figures[figure]);
}

static const char *counted(int64_t count, const char *noun) {
    return temp_format("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *amount_or_none(const struct printing *printing, enum figure figure) {
    int64_t bytes = printing->figures[figure];
    return bytes > 0 ? size_of(printing, figure) : bytes == 0 ? "none" : "unknown";
}

const char *account_text_part_name(const struct account *account, enum figure part) {
    const int64_t *figures = account->figures;
    /* Anonymous memory that nothing explains may belong to any of these. */
    bool is_least = figures[part] != ACCOUNT_UNKNOWN && part <= PART_MAPPED &&
                    (double)figures[PART_OTHER] >= LISTED_SHARE * (double)figures[FIGURE_RESIDENT];
    return temp_format("%s%s", PARTS[part].name, is_least ? ", at least" : "");
}

struct table account_text_table_of_parts(const struct account *account) {
    const int64_t *figures = account->figures;
    double total = (double)figures[FIGURE_RESIDENT];
    struct table table = {.columns = {{"resident"}, {"share"}, {"part", .is_text = true}}};
    for (size_t i = 0; i < PART_COUNT; i++) {
        bool is_known = figures[i] != ACCOUNT_UNKNOWN;
        VECTOR_PUSH(table.rows, {.cells = {is_known ? cells_value((double)figures[i], "bytes")
                                                    : (struct cell){"unknown", 0, STYLE_DOUBTFUL},
                                           cells_share((double)figures[i], is_known ? total : 0),
                                           {account_text_part_name(account, (enum figure)i)}}});
    }
    VECTOR_PUSH(table.rows,
                {.cells = {cells_value(total, "bytes"),
                           cells_share(total, total),
                           {figures[FIGURE_PROCESSES] > 1
                                ? "in all, with each shared page split among its users (PSS)"
                                : "in all (RSS)",
                            0, STYLE_HEADING}}});
    return table;
}

static void print_beside_parts(const struct printing *printing) {
    const int64_t *figures = printing->figures;
    prose_say(printing->prose, STYLE_PLAIN, "In huge pages: %s. Swapped out besides: %s.%s",
              amount_or_none(printing, FIGURE_HUGE), amount_or_none(printing, FIGURE_SWAP),
              figures[FIGURE_HUGETLB] > 0
                  ? temp_format(" In hugetlbfs besides: %s.", size_of(printing, FIGURE_HUGETLB))
                  : "");
}

static void print_sites(const struct printing *printing, enum charge_kind kind, const char *what,
                        const char *behind, int64_t whole) {
    struct table table = {.columns = {{what}, {"share"}, {behind, .is_text = true}}};
    FOR_EACH (site, printing->statement->sites) {
        double share = (double)site->bytes / (double)whole;
        if (site->kind != kind ||
            (share < LISTED_SHARE && table.rows.count > 0 && !printing->shows_all) ||
            !table_has_room(&table, printing->limit)) {
            continue;
        }
        bool has_stack = !site->is_place &&
                         (share >= SHARE_WITH_STACK || site->example.stack.view->shown_depth > 0);
        VECTOR_PUSH(table.rows, {.cells = {cells_value((double)site->bytes, "bytes"),
                                           cells_share((double)site->bytes, (double)whole),
                                           cells_frame(&site->where)},
                                 .example = has_stack ? &site->example : NULL});
        struct cell *name = &table.rows.items[table.rows.count - 1].cells[2];
        if (site->samples > 0 && site->samples < ENOUGH_SAMPLES) {
            name->text = temp_format("%s  (by %s)", name->text, counted(site->samples, "sample"));
        }
    }
    table.footnotes = *printing->footnotes;
    stack_fill_all(&table);
    *printing->footnotes = table.footnotes;
    table.footnotes = NULL;
    prose_table(printing->prose, table);
}

static void print_free_heap(const struct printing *printing) {
    static const struct {
        enum figure figure;
        const char *words;
    } kinds[] = {{FIGURE_TRIMMABLE, "whole pages, which malloc_trim would return"},
                 {FIGURE_PINNED, "pinned: it shares its pages with live blocks"},
                 {FIGURE_TOPS, "at the ends of threads' arenas, which malloc_trim leaves"},
                 {FIGURE_CACHED, "in threads' caches, or pinned by them"}};
    const int64_t *figures = printing->figures;
    double whole = (double)figures[PART_HEAP_FREE];
    prose_say(printing->prose, STYLE_PLAIN, "It lies between and after the live blocks, in %s.",
              counted(figures[FIGURE_ARENAS], "arena"));
    struct table table = {.columns = {{"free"}, {"share"}, {"kind", .is_text = true}}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        double bytes = (double)figures[kinds[i].figure];
        if (bytes >= LISTED_SHARE * whole || printing->shows_all) {
            VECTOR_PUSH(table.rows, {.cells = {cells_value(bytes, "bytes"),
                                               cells_share(bytes, whole),
                                               {kinds[i].words}}});
        }
    }
    prose_table(printing->prose, table);
    if ((double)figures[FIGURE_PINNED] >= LISTED_SHARE * whole) {
        prose_break(printing->prose);
        print_sites(printing, CHARGE_PINS, "pinned", "by blocks from", figures[FIGURE_PINNED]);
    }
}

static void print_threads(const struct printing *printing) {
    int64_t ended = printing->figures[FIGURE_ENDED_THREADS];
    prose_say(printing->prose, STYLE_PLAIN, "Threads running: %" PRId64 ".%s",
              printing->figures[FIGURE_THREADS],
              ended > 0 ? temp_format(" Ended, and still holding a stack: %" PRId64 ".", ended)
                        : "");
}

static void print_part(const struct printing *printing, enum figure part) {
    const int64_t *figures = printing->figures;
    prose_break(printing->prose);
    prose_say(printing->prose, STYLE_HEADING, "%s: %s", size_of(printing, part), PARTS[part].name);
    if (PARTS[part].remark) {
        prose_say(printing->prose, STYLE_PLAIN, "%s", PARTS[part].remark);
    }
    if (part == PART_HEAP_FREE && figures[FIGURE_TRIMMABLE] != ACCOUNT_UNKNOWN) {
        print_free_heap(printing);
    } else if (part == PART_HEAP_FREE) {
        prose_say(printing->prose, STYLE_PLAIN,
                  "Which blocks pin it can be told only from a whole walk of glibc's heap.");
    } else if (part == PART_STACKS && figures[FIGURE_THREADS] != ACCOUNT_UNKNOWN) {
        print_threads(printing);
    }
    if (PARTS[part].behind) {
        print_sites(printing, PARTS[part].kind, "resident", PARTS[part].behind, figures[part]);
    }
}

static bool is_large(const struct printing *printing, enum figure figure) {
    int64_t bytes = printing->figures[figure];
    return bytes >= (printing->shows_all ? 1 : LARGE_BYTES) ||
           (bytes >= SMALL_BYTES &&
            (double)bytes >= LARGE_SHARE * (double)printing->figures[FIGURE_RESIDENT]);
}

static void print_large_parts(const struct printing *printing) {
    const int64_t *figures = printing->figures;
    bool is_done[PART_COUNT] = {0};
    for (size_t turn = 0; turn < PART_COUNT; turn++) {
        enum figure part = PART_COUNT;
        for (enum figure i = 0; i < PART_COUNT; i++) {
            part = !is_done[i] && (part == PART_COUNT || figures[i] > figures[part]) ? i : part;
        }
        is_done[part] = true;
        if (is_large(printing, part)) {
            print_part(printing, part);
        }
    }
}

static void print_untouched(const struct printing *printing) {
    if (is_large(printing, FIGURE_UNTOUCHED)) {
        prose_break(printing->prose);
        prose_say(printing->prose, STYLE_HEADING, "%s more is allocated and not resident",
                  size_of(printing, FIGURE_UNTOUCHED));
        prose_say(printing->prose, STYLE_PLAIN,
                  "It takes no memory until the program writes to it.");
        print_sites(printing, CHARGE_UNTOUCHED, "untouched", "allocated by",
                    printing->figures[FIGURE_UNTOUCHED]);
    }
}

static void print_cgroup(const struct printing *printing) {
    const int64_t *figures = printing->figures;
    const char *path = printing->statement->account.cgroup;
    if (!path) {
        return;
    }
    int64_t own = figures[FIGURE_ANONYMOUS] < figures[FIGURE_CGROUP_ANONYMOUS]
                      ? figures[FIGURE_ANONYMOUS]
                      : figures[FIGURE_CGROUP_ANONYMOUS];
    const struct {
        int64_t bytes;
        const char *name;
    } rows[] = {
        {own, "anonymous memory in the table above"},
        {figures[FIGURE_CGROUP_ANONYMOUS] - own, "anonymous memory of other processes"},
        {figures[FIGURE_CGROUP_SHARED],
         "tmpfs and shared memory, which stay until they are deleted"},
        {figures[FIGURE_CGROUP_CACHE], "page cache, which the kernel drops before it kills"},
        {figures[FIGURE_CGROUP_KERNEL], "the kernel's own, such as page tables and sockets"}};
    prose_break(printing->prose);
    prose_say(printing->prose, STYLE_HEADING, "The cgroup %s uses %s of its limit of %s",
              temp_printable(path), size_of(printing, FIGURE_CGROUP_USED),
              size_of(printing, FIGURE_CGROUP_LIMIT));
    struct table table = {.columns = {{"used"}, {"of limit"}, {"for", .is_text = true}}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        VECTOR_PUSH(table.rows, {.cells = {cells_value((double)rows[i].bytes, "bytes"),
                                           cells_share((double)rows[i].bytes,
                                                       (double)figures[FIGURE_CGROUP_LIMIT]),
                                           {rows[i].name}}});
    }
    prose_table(printing->prose, table);
}

static void print_gauges(const struct printing *printing) {
    const char *list = NULL;
    for (enum figure i = FIGURE_FIRST_GAUGE; i < FIGURE_GAUGE_AGE; i++) {
        if (printing->figures[i] != ACCOUNT_UNKNOWN) {
            list = temp_format("%s%s%s %s", list ? list : "", list ? ", " : "",
                               account_gauge_name(i), size_of(printing, i));
        }
    }
    const char *allocator = printing->statement->account.allocator;
    int64_t age = printing->figures[FIGURE_GAUGE_AGE];
    if (list && allocator) {
        prose_break(printing->prose);
        prose_say(printing->prose, STYLE_PLAIN, "Gauges of the allocator, %s%s: %s.",
                  temp_printable(allocator),
                  age > 0 ? temp_format(", from %s earlier", format_duration((double)age / 1e3))
                          : "",
                  list);
    }
}

static void print_advice(const struct printing *printing) {
    remedy_vector remedies = account_advice(&printing->statement->account);
    if (remedies.count > 0) {
        prose_break(printing->prose);
        prose_say(printing->prose, STYLE_HEADING, "What would help");
    }
    FOR_EACH (remedy, remedies) {
        prose_say(printing->prose, STYLE_GOOD, "- %s", remedy->text);
    }
    free(remedies.items);
}

void account_text_explain(const struct prose *prose, const struct statement *statement,
                          size_t limit, bool shows_all) {
    const char *footnotes = NULL;
    const struct printing printing = {prose, statement, statement->account.figures,
                                      limit, shows_all, &footnotes};
    print_beside_parts(&printing);
    size_t position = 0;
    for (const char *gap; (gap = account_next_gap(statement->profile, &position));) {
        prose_say(prose, STYLE_DOUBTFUL, "%s", temp_printable(gap));
    }
    print_large_parts(&printing);
    print_untouched(&printing);
    prose_table(prose, (struct table){.footnotes = footnotes});
    print_cgroup(&printing);
    print_gauges(&printing);
    print_advice(&printing);
}

void account_text_print(const struct statement *statement, const char *title, size_t limit,
                        bool shows_all) {
    int64_t others = statement->account.figures[FIGURE_PROCESSES] - 1;
    int64_t pause = statement->account.figures[FIGURE_PAUSE];
    terminal_paragraph(
        STYLE_FAINT, "%s%s%s", title,
        others > 0
            ? temp_format(", with %" PRId64 " more process%s", others, others > 1 ? "es" : "")
            : "",
        pause >= 0 ? temp_format(", paused for %s", format_duration((double)pause / 1e3)) : "");
    putchar('\n');
    table_print(account_text_table_of_parts(&statement->account));
    account_text_explain(&PROSE_ON_TERMINAL, statement, limit, shows_all);
}
