/* The library keeps every process's ledger in a state file and writes no profile at exit. We make
 * them from the files, so it does not matter how a process ends. */
#include "base/quantity.h"
#include "cli/inputs.h"
#include "cli/verbs.h"
#include "sample/weight.h"
#include "serve/routes.h"
#include "supervise/child.h"
#include "supervise/collector.h"
#include "supervise/launch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often the files of processes that have ended are cleared away. */
#define TIDYING CLOCK_SECOND

struct run {
    const struct request *request;
    struct harvest harvest;
    struct endpoints endpoints;
    struct http_server *server;
    struct child child;
    uint64_t every;
};

static bool read_options(struct run *run) {
    const char *rate = options_value(run->request, OPTION_RATE);
    const char *every = options_value(run->request, OPTION_EVERY);
    const char *keep = options_value(run->request, OPTION_KEEP);
    uint64_t bytes;
    if (rate && (!quantity_parse_size(rate, &bytes) || bytes > WEIGHT_LARGEST_RATE)) {
        return FAIL("--rate takes a size up to 2G, such as 64K, not '%s'", rate);
    }
    if (every && (!quantity_parse_duration(every, &run->every) || run->every < CLOCK_MILLISECOND ||
                  run->every > INT64_MAX)) {
        return FAIL("--every takes a time such as 10s or 5m, not '%s'", every);
    }
    /* The library will say so if this is no number. */
    quantity_parse_count(names_of(getenv("HEAPPROF_KEEP")), &run->harvest.archive.keep);
    return !keep || quantity_parse_count(keep, &run->harvest.archive.keep) ||
           FAIL("--keep takes a whole number, not '%s'", keep);
}

static bool start(struct run *run, const char *preload) {
    const char *rate = options_value(run->request, OPTION_RATE);
    const char *settings[] = {names_format("LD_PRELOAD=%s", preload),
                              names_format("HEAPPROF_STATE_DIR=%s", run->harvest.directory),
                              names_format("HEAPPROF_OUT=%s", run->harvest.archive.latest),
                              "HEAPPROF_AT_EXIT=0",
                              rate ? names_format("HEAPPROF_RATE=%s", rate) : NULL,
                              NULL};
    if (!child_start(&run->child, run->request->operands.items, settings)) {
        return false;
    }
    /* The streams are the program's. We must not be why a pipe stays open, and our words go to
     * stderr. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    run->endpoints.family.root = run->child.pid;
    run->endpoints.family.hears_of_ends = run->server != NULL;
    run->harvest.family = run->server ? &run->endpoints.family : NULL;
    if (run->server && !http_start(run->server, endpoints_answer, &run->endpoints)) {
        error_warn("%s", error_text());
    }
    return true;
}

static void supervise(struct run *run) {
    uint64_t next_dump = run->every ? clock_monotonic() + run->every : UINT64_MAX;
    for (;;) {
        uint64_t tidying = clock_monotonic() + TIDYING;
        if (child_wait(&run->child, tidying < next_dump ? tidying : next_dump)) {
            return;
        }
        bool is_due = clock_monotonic() >= next_dump;
        endpoints_lock();
        harvest_collect(&run->harvest, is_due ? HARVEST_INTERVAL : HARVEST_ENDED);
        endpoints_unlock();
        next_dump = is_due ? clock_monotonic() + run->every : next_dump;
    }
}

static void finish(struct run *run) {
    if (WIFSIGNALED(run->child.status)) {
        error_warn("%s was ended by signal %d (%s)", run->request->operands.items[0],
                   WTERMSIG(run->child.status), strsignal(WTERMSIG(run->child.status)));
    }
    run->harvest.family = NULL;
    harvest_collect(&run->harvest, HARVEST_LAST);
    harvest_summarise(&run->harvest, run->request);
}

static enum status run_program(const struct request *request) {
    struct run run = {.request = request};
    const char *out = options_value(request, OPTION_OUT);
    const char *inherited = getenv("HEAPPROF_OUT");
    const char *address = options_value(request, OPTION_HTTP);
    const char *preload = NULL;
    bool ready = endpoints_prepare(&run.endpoints, request, 0) &&
                 archive_open(&run.harvest.archive,
                              out                       ? out
                              : inherited && *inherited ? inherited
                                                        : NULL,
                              &run.endpoints.search) &&
                 read_options(&run) && (preload = launch_preload_for(request->operands.items[0])) &&
                 (!address || (run.server = http_listen(address))) && harvest_begin(&run.harvest);
    bool started = ready && start(&run, preload);
    if (started) {
        supervise(&run);
    }
    if (run.server) {
        http_stop(run.server);
    }
    if (started) {
        finish(&run);
    } else if (ready) {
        error_warn("%s", error_text());
        rmdir(run.harvest.directory);
    }
    family_free(&run.endpoints.family);
    archive_close(&run.harvest.archive);
    if (ready) {
        /* The program's status may be any of ours, and means something else. */
        exit(child_exit_status(&run.child));
    }
    return STATUS_ERROR;
}

const struct verb VERB_RUN = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "run a program, and write its profile however it ends",
    .details = "Runs a program and its descendants profiled, and writes their profiles with source "
               "lines, even after "
               "a crash or a kill. The exit status is the program's.",
    .example = "--every 10s --keep 30 -- ./server --port 8080",
    .options = WITH(RATE) | WITH(OUT) | WITH(EVERY) | WITH(KEEP) | WITH(HTTP) | WITH_SYMBOLS,
    .takes_command = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_program,
};
