#include "watch/watch.h"
#include "cli/inputs.h"
#include "cli/verbs.h"
#include "symbols/download.h"

static bool watch_process(const struct request *request, pid_t pid, const struct dataset *model,
                          const struct debug_search *search) {
    struct family family;
    family_open(&family, pid, search);
    family.is_read_often = true;
    struct watch watch = {{&family, model}, CLOCK_SECOND};
    download_stop_waiting();
    bool ready = options_period(request, &watch.period) &&
                 options_limit(request, WATCH_USUAL_LINES, &watch.limit) &&
                 family_take_first_look(&family);
    if (ready) {
        watch_run(&watch);
    }
    family_free(&family);
    return ready;
}

static enum status run(const struct request *request) {
    pid_t pid;
    if (!proc_parse_pid(request->operands.items[0], &pid)) {
        error_record("watch takes a process id, not '%s'. heapprof run --watch starts a program.",
                     request->operands.items[0]);
        return STATUS_ERROR;
    }
    struct debug_search search;
    struct dataset model = {0};
    bool done = inputs_debug_search(request, &search) && inputs_read_options(&model, request) &&
                watch_process(request, pid, &model, &search);
    dataset_free(&model);
    return done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_WATCH = {
    .name = "watch",
    .operands = "PID",
    .summary = "a live view of a running process, in the terminal",
    .details = "Shows the resident memory, the live heap and the top sites of a profiled process "
               "and its descendants, anew each second. It never pauses them. "
               "Keys sort the sites, open a site's stack and save a profile. "
               "If standard output is not a terminal, it prints lines until they end.",
    .example = "--every 5s 9999999",
    .options = WITH(EVERY) | WITH(SUPPRESSIONS) | WITH(WRAPPER) | WITH(FOCUS) | WITH(IGNORE) |
               WITH(LIMIT) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
