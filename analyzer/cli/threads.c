#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/pausing.h"
#include "cli/verbs.h"
#include "cpu/census.h"
#include "cpu/time_profile.h"
#include "render/thread_list.h"
#include "render/time_json.h"

static bool print(const struct request *request, struct dataset *dataset) {
    if (!inputs_read_options(dataset, request) || !dataset_prepare(dataset, DATASET_LATEST, NULL)) {
        return false;
    }
    const struct view *view = series_latest(dataset->processes.items);
    if (options_value(request, OPTION_JSON)) {
        time_json_print_threads(view);
    } else {
        thread_list_write(stdout, view);
    }
    return true;
}

static enum status run(const struct request *request) {
    pid_t pid;
    if (!proc_parse_pid(request->operands.items[0], &pid)) {
        error_record("threads takes a process id, not '%s'", request->operands.items[0]);
        return STATUS_ERROR;
    }
    const char *out = options_value(request, OPTION_OUTPUT);
    struct debug_search search;
    if (!pausing_check_options(request, out, &(struct still_limits){0}) ||
        !inputs_debug_search(request, &search)) {
        return STATUS_ERROR;
    }
    pid = proc_look_through_run(proc_of_thread(pid));
    struct profile *profile = census_take(&(pid_vector){&pid, 1}, false, true);
    if (!profile) {
        return STATUS_ERROR;
    }
    struct symbolizer symbolizer = {&search, .skips_runtimes = true};
    time_profile_add_lines(profile, &symbolizer);
    symbolizer_close(&symbolizer);
    struct dataset dataset = {0};
    VECTOR_PUSH(dataset.profiles, profile);
    bool is_done = (!out || output_write_profile(profile, out)) && print(request, &dataset);
    dataset_free(&dataset);
    return is_done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_THREADS = {
    .name = "threads",
    .operands = "PID",
    .summary = "what every thread of a process is doing now",
    .details = "Prints the name, the state and the stack of each thread of the process and of its "
               "descendants. Threads with equal stacks are grouped. "
               "The process needs no library, and its waiting threads are never stopped. "
               "With -o, the list is also written as a profile.",
    .example = "--depth 10 9999999",
    .options = WITH(OUTPUT) | WITH(HIDE) | WITH(DEPTH) | WITH(FOCUS) | WITH(IGNORE) | WITH(JSON) |
               WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
