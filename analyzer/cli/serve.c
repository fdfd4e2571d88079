#include "cli/verbs.h"
#include "serve/routes.h"

#include <signal.h>

#define USUAL_ADDRESS "127.0.0.1:6060"

static void serve_until_the_end(const struct family *family, const sigset_t *stops) {
    for (bool alive = true;
         alive && sigtimedwait(stops, NULL, &(struct timespec){.tv_sec = 1}) < 0;) {
        endpoints_lock();
        if (!(alive = family_is_alive(family))) {
            error_warn("process %d has ended", family->root);
        }
        endpoints_unlock();
    }
}

static enum status run(const struct request *request) {
    struct endpoints endpoints = {0};
    pid_t pid;
    if (!proc_parse_pid(request->operands.items[0], &pid)) {
        error_record("serve takes a process id, not '%s'", request->operands.items[0]);
        return STATUS_ERROR;
    }
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);

    const char *address = options_value(request, OPTION_HTTP);
    struct http_server *server = NULL;
    bool serving = endpoints_prepare(&endpoints, request, pid) &&
                   family_refresh(&endpoints.family, false) &&
                   (server = http_listen(address ? address : USUAL_ADDRESS)) &&
                   http_start(server, endpoints_answer, &endpoints);
    if (serving) {
        serve_until_the_end(&endpoints.family, &stops);
    }
    if (server) {
        http_stop(server);
    }
    family_free(&endpoints.family);
    return serving ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_SERVE = {
    .name = "serve",
    .operands = "PID",
    .summary = "pprof endpoints, metrics and a report for a running process",
    .details =
        "Serves /debug/pprof/heap, /debug/pprof/allocs, /metrics and a report at / for a profiled "
        "process and "
        "its descendants, until they end. It listens on " USUAL_ADDRESS " unless you give --http.",
    .example = "--http 127.0.0.1:7070 9999999",
    .options = WITH(HTTP) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
