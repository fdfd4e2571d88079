#include "supervise/collector.h"

#include "analysis/top.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "formats/read.h"
#include "render/tables.h"
#include "support/format.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUMMARY_ROWS 3

bool harvest_begin(struct harvest *harvest) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent == '/' ? parent : "/tmp";
    snprintf(harvest->directory, sizeof harvest->directory, "%s/heapprof-XXXXXX", parent);
    if (!mkdtemp(harvest->directory)) {
        return FAIL("cannot make a directory in %s: %s. Set TMPDIR to another.", parent,
                    strerror(errno));
    }
    /* A server that root starts hands its work to other users. */
    if (geteuid() == 0) {
        chmod(harvest->directory, 01733);
    }
    harvest->begun = clock_calendar();
    return true;
}

struct round {
    struct harvest *harvest;
    enum harvest_scope scope;
};

static void collect_one(const char *path, void *context) {
    const struct round *round = context;
    struct harvest *harvest = round->harvest;
    if (round->scope == HARVEST_ENDED && ledger_copy_is_written(path)) {
        return;
    }
    struct ledger_copy copy = {0};
    /* One that cannot be read is being made, or has just been removed by an exec. */
    if (ledger_copy_from_file(&copy, path, true)) {
        /* First, and with a second look: after an exec, a new file soon has the same name. */
        if (!copy.is_written && !ledger_copy_is_written(path)) {
            unlink(path);
        }
        struct occasion occasion = {"interval",
                                    copy.is_written ? (pid_t)copy.summary.identity.pid : 0};
        if (!archive_add(&harvest->archive, &copy, &occasion)) {
            error_warn("%s", error_text());
        }
        if (harvest->family && !copy.is_written) {
            family_hear_of_end(harvest->family, &copy);
        }
        harvest->still_running += copy.is_written && round->scope == HARVEST_LAST;
    } else if (round->scope == HARVEST_LAST) {
        error_warn("%s: %s", path, error_text());
    }
    if (round->scope == HARVEST_LAST) {
        unlink(path);
    }
    ledger_copy_free(&copy);
}

/* A dump that was asked for during the run keeps the short name. It gets its source lines here. */
static bool keep_requested_dump(struct harvest *harvest) {
    struct stat status;
    const char *path = harvest->archive.latest;
    bool is_new = stat(path, &status) == 0 &&
                  clock_nanoseconds(status.st_mtim) + CLOCK_SECOND >= harvest->begun;
    struct profile *profile = is_new ? read_profile(path) : NULL;
    const char *reason = profile ? profile_fact(profile, "reason") : NULL;
    bool requested = reason && (strcmp(reason, "signal") == 0 || strcmp(reason, "api") == 0) &&
                     profile_number_fact(profile, "started_ns") >= (int64_t)harvest->begun;
    if (requested) {
        symbolizer_run(&harvest->archive.symbolizer, profile);
        output_write_profile(profile, path);
    }
    profile_free(profile);
    return requested;
}

void harvest_collect(struct harvest *harvest, enum harvest_scope scope) {
    bool done =
        archive_visit_states(harvest->directory, collect_one, &(struct round){harvest, scope}) &&
        (scope == HARVEST_ENDED || keep_requested_dump(harvest) ||
         archive_publish(&harvest->archive));
    if (!done) {
        error_warn("%s", error_text());
    }
    if (scope == HARVEST_LAST) {
        rmdir(harvest->directory);
    }
}

static const char *as_typed(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    path = length > 0 && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1
                                                                                 : path;
    return names_printable(strpbrk(path, " \"$&()*;<>?[\\`|") ? names_format("'%s'", path) : path);
}

static void print_summary(const struct inputs *inputs, const char *path) {
    double allocated = (double)estimate_total(&inputs->processes, "alloc_space").value;
    double live = (double)estimate_total(&inputs->processes, "inuse_space").value;
    /* A program that has cleaned up has little live to show. */
    const char *type = live >= allocated / 100 ? "inuse_space" : "alloc_space";
    terminal_paragraph(STYLE_HEADING, "heapprof: %s", tables_describe(&inputs->processes));
    terminal_paragraph(STYLE_PLAIN, "%s live, of %s allocated. By %s:", format_bytes(live),
                       format_bytes(allocated), type);
    struct top top =
        top_compute(&inputs->processes, (struct value_type){type, "bytes"}, GRAIN_LINE, false);
    while (top.entries.count > 0 && (top.entries.count > SUMMARY_ROWS ||
                                     top.entries.items[top.entries.count - 1].flat.value == 0)) {
        top.entries.count--;
    }
    table_print(tables_of_top(&top, false, SUMMARY_ROWS));
    free(top.entries.items);
    printf("Next: heapprof %s %s\n", live >= allocated / 100 ? "leaks" : "churn", as_typed(path));
}

void harvest_summarise(const struct harvest *harvest, const struct request *request) {
    const char *path = harvest->archive.latest;
    struct inputs inputs = {.is_symbolized = true};
    if (harvest->archive.best.count == 0) {
        error_warn("there is no profile%s. A program leaves none if it cannot be profiled, ends in "
                   "an exec, or "
                   "allocates too little to be sampled (try --rate 1).",
                   access(path, F_OK) == 0 ? names_format(", and %s is an older one", path) : "");
    } else if (inputs_load(&inputs, request, &path, 1, INPUTS_LATEST)) {
        print_summary(&inputs, path);
    }
    if (harvest->still_running > 0) {
        fflush(stdout);
        error_warn("%zu processes are still running. heapprof dump PID reads them.",
                   harvest->still_running);
    }
    inputs_free(&inputs);
}
