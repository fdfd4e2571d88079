#include "supervise/summary.h"

#include "analysis/dataset.h"
#include "analysis/top.h"
#include "formats/read.h"
#include "render/leak_table.h"
#include "render/resident_text.h"
#include "render/tables.h"
#include "support/error.h"
#include "support/format.h"

#include <string.h>
#include <unistd.h>

#define SUMMARY_ROWS 3
/* A shell or a launcher allocates less than this. */
#define LEAST_NOTED_BEFORE_EXEC (UINT64_C(4) << 20)

static const char *as_typed(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    path = length > 0 && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1
                                                                                 : path;
    return temp_printable(strpbrk(path, " \"$&()*;<>?[\\`|") ? temp_format("'%s'", path) : path);
}

/* Returns whether any mappings or threads are growing. */
static bool print_beyond_heap(const struct series *process) {
    struct resident_gap gap = {0};
    resident_gap_add(&gap, process);
    if (gap.direction != GAP_NONE) {
        terminal_paragraph(STYLE_DOUBTFUL, "%s", resident_text_describe(&gap));
    }
    resident_gap_free(&gap);
    if (dump_find_type(series_facts(process), SAMPLE_MAPPED_SPACE) < 0) {
        return false;
    }
    struct leaks leaks = leaks_find_mapped(process);
    size_t shown = 0;
    FOR_EACH (leak, leaks.sites) {
        /* Any script that builds its data and then ends grows until its shutdown. */
        if (leak->judgement.verdict == VERDICT_GROWING && !leak->judgement.until_shutdown &&
            shown++ < SUMMARY_ROWS) {
            terminal_paragraph(STYLE_BAD, "Growing: %s holds %s; %s.", grouping_title(&leak->where),
                               leak_table_holdings(leak), leak->judgement.evidence);
        }
    }
    bool grows = shown > 0;
    if (grows) {
        terminal_paragraph(STYLE_FAINT, LEAK_TABLE_NOT_RESIDENT);
    }
    leaks_free(&leaks);
    return grows;
}

static void print_summary(const struct dataset *dataset, const char *path) {
    double allocated =
        (double)estimate_total(&dataset->processes, sample_type_name(SAMPLE_ALLOC_SPACE)).value;
    double live =
        (double)estimate_total(&dataset->processes, sample_type_name(SAMPLE_INUSE_SPACE)).value;
    /* A program that has cleaned up has little live to show. */
    struct value_type type =
        SAMPLE_TYPES[live >= allocated / 100 ? SAMPLE_INUSE_SPACE : SAMPLE_ALLOC_SPACE];
    terminal_paragraph(STYLE_HEADING, "heapprof: %s", tables_describe(&dataset->processes));
    bool grows = print_beyond_heap(&dataset->processes.items[0]);
    terminal_paragraph(STYLE_PLAIN, "%s live, of %s allocated.%s", format_bytes(live),
                       format_bytes(allocated),
                       allocated > 0 ? temp_format(" By %s:", type.type) : "");
    struct top top = top_compute(&dataset->processes, type, GRAIN_LINE, false);
    while (top.entries.count > 0 && (top.entries.count > SUMMARY_ROWS ||
                                     top.entries.items[top.entries.count - 1].flat.value == 0)) {
        top.entries.count--;
    }
    table_print(tables_of_top(&top, false, SUMMARY_ROWS));
    free(top.entries.items);
    printf("Next: heapprof %s %s\n", grows || live >= allocated / 100 ? "leaks" : "churn",
           as_typed(path));
}

static bool load(struct dataset *dataset, const char *path) {
    struct profile *profile = read_profile(path);
    if (profile) {
        VECTOR_PUSH(dataset->profiles, profile);
    }
    return profile && dataset_prepare(dataset, DATASET_LATEST, NULL);
}

static const char *counted(size_t count, const char *one, const char *many) {
    return count == 1 ? temp_format("1 %s", one) : temp_format("%zu %s", count, many);
}

static void print_omissions(const struct omissions *omissions, const struct archive *archive) {
    if (omissions->unwritten > 1) {
        error_warn("%zu profiles could not be written.", omissions->unwritten);
    }
    if (omissions->incomplete > 0 && archive->added > 1) {
        error_warn("%s incomplete. Reading one says what it lacks.",
                   counted(omissions->incomplete, "of the profiles is", "of the profiles are"));
    }
    if (omissions->unreached > 0) {
        error_warn(
            "%s could not hand over a ledger. Such a process has a profile only if it wrote one itself at exit.",
            counted(omissions->unreached, "process", "processes"));
    }
    if (omissions->unprofiled > 0) {
        error_warn(
            "%s%s ran out of our sight: static, setuid, sandboxed, or started without LD_PRELOAD.",
            omissions->first_unprofiled,
            omissions->unprofiled > 1
                ? temp_format(" and %s",
                              counted(omissions->unprofiled - 1, "more program", "more programs"))
                : "");
    }
    if (omissions->replaced_bytes > archive->best_claim.allocated_bytes &&
        omissions->replaced_bytes >= LEAST_NOTED_BEFORE_EXEC) {
        error_warn("%s allocated %s before an exec replaced it, and that is in no profile.",
                   omissions->replaced, format_bytes((double)omissions->replaced_bytes));
    }
    if (omissions->still_running > 0) {
        error_warn("%s still running. heapprof dump PID gives a later profile.",
                   counted(omissions->still_running, "process is", "processes are"));
    }
}

void summary_print(const struct archive *archive, const struct omissions *omissions) {
    const char *path = archive->latest;
    struct dataset dataset = {.cut = DATASET_CUT_TO_SITES};
    if (archive->has_published && load(&dataset, path)) {
        print_summary(&dataset, path);
    } else if (!archive->has_published && archive->best.count == 0 && omissions->unwritten == 0) {
        error_warn("there is no profile%s. "
                   "A program leaves none if it cannot be profiled, ends in an exec, "
                   "or allocates too little to be sampled (try --rate 1).",
                   access(path, F_OK) == 0 ? temp_format(", and %s is an older one", path) : "");
    }
    fflush(stdout);
    print_omissions(omissions, archive);
    dataset_free(&dataset);
}
