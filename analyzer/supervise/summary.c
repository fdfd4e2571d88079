#include "supervise/summary.h"

#include "analysis/dataset.h"
#include "analysis/top.h"
#include "formats/read.h"
#include "render/tables.h"
#include "support/error.h"
#include "support/format.h"

#include <string.h>
#include <unistd.h>

#define SUMMARY_ROWS 3

static const char *as_typed(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    path = length > 0 && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1
                                                                                 : path;
    return temp_printable(strpbrk(path, " \"$&()*;<>?[\\`|") ? temp_format("'%s'", path) : path);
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
    terminal_paragraph(STYLE_PLAIN, "%s live, of %s allocated. By %s:", format_bytes(live),
                       format_bytes(allocated), type.type);
    struct top top = top_compute(&dataset->processes, type, GRAIN_LINE, false);
    while (top.entries.count > 0 && (top.entries.count > SUMMARY_ROWS ||
                                     top.entries.items[top.entries.count - 1].flat.value == 0)) {
        top.entries.count--;
    }
    table_print(tables_of_top(&top, false, SUMMARY_ROWS));
    free(top.entries.items);
    printf("Next: heapprof %s %s\n", live >= allocated / 100 ? "leaks" : "churn", as_typed(path));
}

static bool load(struct dataset *dataset, const char *path) {
    struct profile *profile = read_profile(path);
    if (profile) {
        VECTOR_PUSH(dataset->profiles, profile);
    }
    return profile && dataset_prepare(dataset, DATASET_LATEST, NULL);
}

void summary_print(const struct collector *collector) {
    const char *path = collector->archive.latest;
    struct dataset dataset = {.cut = DATASET_CUT_TO_SITES};
    if (collector->archive.best.count == 0) {
        error_warn("there is no profile%s. "
                   "A program leaves none if it cannot be profiled, ends in an exec, "
                   "or allocates too little to be sampled (try --rate 1).",
                   access(path, F_OK) == 0 ? temp_format(", and %s is an older one", path) : "");
    } else if (load(&dataset, path)) {
        print_summary(&dataset, path);
    }
    if (collector->still_running > 0) {
        fflush(stdout);
        error_warn("%zu processes are still running. heapprof dump PID reads them.",
                   collector->still_running);
    }
    dataset_free(&dataset);
}
