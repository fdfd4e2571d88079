#include "cli/inputs.h"
#include "cli/verbs.h"
#include "serve/service.h"
#include "symbols/download.h"

#define USUAL_ADDRESS "127.0.0.1:6060"

static enum status run(const struct request *request) {
    pid_t pid;
    if (!proc_parse_pid(request->operands.items[0], &pid)) {
        error_record("serve takes a process id, not '%s'", request->operands.items[0]);
        return STATUS_ERROR;
    }
    struct debug_search search;
    if (!inputs_debug_search(request, &search)) {
        return STATUS_ERROR;
    }
    const char *address = options_value(request, OPTION_HTTP);
    download_stop_waiting();
    struct service service;
    service_open(&service, pid, &search);
    bool served = service_run(&service, address ? address : USUAL_ADDRESS);
    service_close(&service);
    return served ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_SERVE = {
    .name = "serve",
    .operands = "PID",
    .summary = "pprof endpoints, metrics and a report for a running process",
    .details =
        "Serves /debug/pprof/heap, /debug/pprof/allocs, /debug/pprof/profile and its kin, /metrics and a report at / "
        "for a profiled process and its descendants, until they end. "
        "It listens on " USUAL_ADDRESS " unless you give --http.",
    .example = "--http 127.0.0.1:7070 9999999",
    .options = WITH(HTTP) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
