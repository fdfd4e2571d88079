#include "scan/scan.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/leak_answer.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "formats/pprof_writer.h"
#include "target/proc.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define USUAL_FILE "scan.pb.gz"
/* In a program that does nothing but allocate, most copies catch a thread in the middle of malloc.
 * Another is taken while the pauses so far and the next add up to less than this, or --max-pause.
 */
#define MOST_ATTEMPTS 20
#define LONGEST_PAUSES CLOCK_SECOND

static bool read_limits(const struct request *request, struct still_limits *limits) {
    const char *text = options_value(request, OPTION_MAX_PAUSE);
    *limits = (struct still_limits){.working_memory = SCAN_WORKING_MEMORY};
    return !text ||
           (quantity_parse_duration(text, &limits->longest_pause) && limits->longest_pause > 0) ||
           FAIL("--max-pause takes a time such as 200ms or 2s, not '%s'", text);
}

static struct profile *scan_process(pid_t pid, const struct still_limits *limits,
                                    const struct debug_search *search) {
    struct symbolizer symbolizer = {.search = search, .skips_runtimes = true};
    struct scan_result result = {0};
    uint64_t budget = limits->longest_pause ? limits->longest_pause : LONGEST_PAUSES;
    uint64_t paused = 0;
    for (int attempt = 1;; attempt++) {
        struct still still;
        result = still_take(&still, pid, limits) ? scan_still(&still, DUMP_SCAN, &symbolizer)
                                                 : (struct scan_result){0};
        paused += still.pause;
        bool has_time = paused + still.pause < budget;
        still_free(&still);
        if (!result.walk.is_worth_retrying || !has_time || attempt == MOST_ATTEMPTS) {
            break;
        }
        profile_free(result.profile);
    }
    symbolizer_close(&symbolizer);
    return result.profile;
}

/* Nothing should be found wrong only after the process has been paused for it. */
static bool check_options(const struct request *request, const char *out) {
    struct dataset trial = {0};
    size_t limit;
    bool valid = inputs_read_options(&trial, request) && options_limit(request, 0, &limit);
    dataset_free(&trial);
    const char *directory = temp_format("%.*s.", text_directory_length(out), out);
    return valid &&
           (strcmp(out, "-") != 0 || FAIL("scan prints its findings, so -o needs a file")) &&
           (access(out, W_OK) == 0 || access(directory, W_OK) == 0 ||
            FAIL("%s: cannot write: %s", out, strerror(errno)));
}

static enum status run(const struct request *request) {
    const char *out = options_value(request, OPTION_OUTPUT);
    out = out ? out : USUAL_FILE;
    pid_t pid;
    struct still_limits limits;
    struct dataset dataset = {0};
    struct debug_search search;
    bool ready = (proc_parse_pid(request->operands.items[0], &pid) ||
                  FAIL("scan takes a process id, not '%s'", request->operands.items[0])) &&
                 check_options(request, out) && read_limits(request, &limits) &&
                 inputs_debug_search(request, &search);
    struct profile *profile =
        ready ? scan_process(proc_look_through_run(pid), &limits, &search) : NULL;
    if (profile) {
        profile->title = profile_own_string(profile, file_title(out));
        VECTOR_PUSH(dataset.profiles, profile);
    }
    enum status status = profile && pprof_write_file(profile, out) &&
                                 inputs_read_options(&dataset, request) &&
                                 dataset_prepare(&dataset, DATASET_SERIES, NULL)
                             ? leak_answer_print(request, &dataset)
                             : STATUS_ERROR;
    if (status != STATUS_ERROR) {
        output_announce(out);
    }
    dataset_free(&dataset);
    return status;
}

const struct verb VERB_SCAN = {
    .name = "scan",
    .operands = "PID",
    .summary = "which blocks of a running process are lost, and who holds the rest",
    .details =
        "Pauses the process briefly, and follows its pointers in a copy of its memory. "
        "It writes a profile, " USUAL_FILE " unless you give -o, and prints it as leaks does. "
        "The process needs no preload, but stacks do.",
    .example = "--max-pause 500ms 9999999",
    .options = WITH(OUTPUT) | WITH(MAX_PAUSE) | WITH(SUPPRESSIONS) | WITH(FAIL) | WITH(WRAPPER) |
               WITH(DEPTH) | WITH(LIMIT) | WITH(JSON) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
