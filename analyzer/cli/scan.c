#include "cli/inputs.h"
#include "cli/leak_answer.h"
#include "cli/output.h"
#include "cli/pausing.h"
#include "cli/verbs.h"
#include "formats/pprof_writer.h"
#include "scan/scan_running.h"
#include "target/proc.h"

#include <string.h>

#define USUAL_FILE "scan.pb.gz"

static bool has_lost_more(const struct profile *one, const struct profile *other) {
    int order = COMPARE(profile_number_fact(one, FACT_UNREACHABLE_BYTES),
                        profile_number_fact(other, FACT_UNREACHABLE_BYTES));
    return order ? order > 0
                 : profile_number_fact(one, FACT_HEAP_BYTES) >
                       profile_number_fact(other, FACT_HEAP_BYTES);
}

/* The findings suggest commands, and name the profile in them by its title. */
static void name_after_file(struct profile *profile, const char *path) {
    profile->title = profile_own_string(profile, temp_printable(path));
}

/* Of several processes, each gets a numbered file, and `out` is of the one that has lost most. */
static bool write_profiles(const struct running_scans *scans, const char *out) {
    struct profile *worst = scans->profiles.items[0];
    bool written = true;
    for (size_t i = 0; written && scans->profiles.count > 1 && i < scans->profiles.count; i++) {
        struct profile *profile = scans->profiles.items[i];
        struct dump_series series = {out, (uint32_t)profile_number_fact(profile, FACT_PID),
                                     DUMP_FILES_KEEP_ALL};
        byte_vector file = {0};
        char path[PATH_MAX];
        int error = 0;
        written = pprof_write(profile, &file) &&
                  ((error = dump_files_add(&series, (struct dump_contents){file.items, file.count},
                                           path)) == 0 ||
                   FAIL("%s: cannot write: %s", path, strerror(-error)));
        free(file.items);
        name_after_file(profile, written ? path : out);
        worst = has_lost_more(profile, worst) ? profile : worst;
    }
    name_after_file(worst, out);
    return written && pprof_write_file(worst, out);
}

static enum status report(const struct request *request, struct running_scans *scans,
                          const char *out) {
    const char *failure = temp_copy(error_text());
    struct dataset dataset = {0};
    FOR_EACH (profile, scans->profiles) {
        VECTOR_PUSH(dataset.profiles, *profile);
    }
    bool ready = write_profiles(scans, out) && inputs_read_options(&dataset, request) &&
                 dataset_prepare(&dataset, DATASET_SERIES, NULL);
    enum status status = ready ? leak_answer_print(request, &dataset) : STATUS_ERROR;
    if (ready) {
        fflush(stdout);
        output_announce(out);
    }
    dataset_free(&dataset);
    if (ready && scans->failures > 0) {
        error_record("%s", failure);
        return STATUS_ERROR;
    }
    return status;
}

static enum status run(const struct request *request) {
    const char *out = options_value(request, OPTION_OUTPUT);
    out = out ? out : USUAL_FILE;
    pid_t pid;
    struct still_limits limits = {.working_memory = SCAN_WORKING_MEMORY, .purpose = STILL_FOR_BOTH};
    struct debug_search search;
    bool ready = (proc_parse_pid(request->operands.items[0], &pid) ||
                  FAIL("scan takes a process id, not '%s'", request->operands.items[0])) &&
                 pausing_check_options(request, out, &limits) &&
                 inputs_debug_search(request, &search);
    if (!ready) {
        return STATUS_ERROR;
    }
    struct running_scans scans = scan_running(proc_look_through_run(pid), &limits, &search);
    enum status status = scans.profiles.count > 0 ? report(request, &scans, out) : STATUS_ERROR;
    free(scans.profiles.items);
    return status;
}

const struct verb VERB_SCAN = {
    .name = "scan",
    .operands = "PID",
    .summary = "which blocks of a running process are lost, and who holds the rest",
    .details =
        "Pauses the process briefly, and follows its pointers in a copy of its memory. "
        "Its profiled descendants are scanned too. "
        "It writes a profile, " USUAL_FILE " unless you give -o, and prints it as leaks does. "
        "The process needs no preload, but stacks do.",
    .example = "--max-pause 500ms 9999999",
    .options = WITH(OUTPUT) | WITH(MAX_PAUSE) | WITH(SUPPRESSIONS) | WITH(FAIL) | WITH(WRAPPER) |
               WITH(DEPTH) | WITH(LIMIT) | WITH(JSON) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
