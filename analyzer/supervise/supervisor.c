#include "supervise/supervisor.h"

#include "supervise/launch.h"
#include "supervise/streams.h"
#include "supervise/summary.h"
#include "support/error.h"
#include "support/progress.h"
#include "symbols/download.h"

#include <string.h>
#include <sys/wait.h>

/* We look at the processes this often, since the ledgers of those that have ended take memory. If
 * there are many, we look less often, so that it takes about a hundredth of the time. */
#define SHORTEST_PERIOD (100 * CLOCK_MILLISECOND)
#define LONGEST_PERIOD CLOCK_SECOND
#define REST_FOR_EACH_LOOK 100
#define DOWNLOAD_WAIT_SECONDS 5

bool supervisor_open(struct supervisor *supervisor, const struct supervisor_options *options) {
    *supervisor = (struct supervisor){.options = options};
    sem_init(&supervisor->has_news, 0, 0);
    streams_reserve();
    child_prepare(&supervisor->child);
    /* The terminal is the program's. */
    progress_silence();
    download_stop_waiting();
    struct collector *collector = &supervisor->collector;
    bool opened = roster_open(&collector->roster) &&
                  archive_open(&collector->archive, options->out, &options->search);
    collector->archive.keep = options->keep;
    if (options->gate) {
        opened = opened && gate_open(options->gate, &collector->roster);
        supervisor->child.tracer = &options->gate->tracer;
    }
    return opened && (supervisor->preload = launch_preload_for(options->command[0])) &&
           (!options->log || (supervisor->child.log = streams_open_log(options->log)) >= 0);
}

bool supervisor_start(struct supervisor *supervisor) {
    struct collector *collector = &supervisor->collector;
    const char *rate = supervisor->options->rate;
    /* A scan sees only malloc's blocks, so for the gate Python's objects would be cost alone. */
    const char *python = getenv("HEAPPROF_PYTHON");
    python = python && *python ? python : supervisor->options->gate ? "frames" : "objects";
    const char *settings[] = {
        temp_format("LD_PRELOAD=%s", supervisor->preload),
        temp_format("HEAPPROF_RUN=%s", collector->roster.reception.invitation),
        temp_format("HEAPPROF_OUT=%s", collector->archive.latest),
        temp_format("HEAPPROF_PYTHON=%s", python),
        rate ? temp_format("HEAPPROF_RATE=%s", rate) : NULL,
        NULL};
    if (!child_start(&supervisor->child, supervisor->options->command, settings)) {
        return false;
    }
    streams_let_go(supervisor->options->log != NULL);
    reception_start(&collector->roster.reception);
    return true;
}

/* Returns how long to rest before the next round. */
static uint64_t collect_round(struct collector *collector, enum collect_scope scope,
                              const struct traced_process *held, struct gate *gate) {
    if (collector->family) {
        pthread_mutex_lock(&collector->family->lock);
    }
    uint64_t begun = clock_monotonic();
    roster_update(&collector->roster);
    uint64_t rest = (clock_monotonic() - begun) * REST_FOR_EACH_LOOK;
    if (held) {
        gate_check(gate, held, collector);
    }
    size_t before = collector->roster.processes.count;
    bool has_more = collector_collect(collector, scope);
    bool has_seen_an_end = collector->roster.processes.count < before;
    if (collector->family) {
        pthread_mutex_unlock(&collector->family->lock);
    }
    temp_release();
    if (has_more) {
        /* This lets a request have the lock. */
        return CLOCK_MILLISECOND;
    }
    return has_seen_an_end || rest < SHORTEST_PERIOD ? SHORTEST_PERIOD
           : rest > LONGEST_PERIOD                   ? LONGEST_PERIOD
                                                     : rest;
}

static void *keep_collecting(void *argument) {
    struct supervisor *supervisor = argument;
    struct gate *gate = supervisor->options->gate;
    uint64_t every = supervisor->options->every;
    uint64_t next_dump = every ? clock_monotonic() + every : UINT64_MAX;
    for (uint64_t rest = SHORTEST_PERIOD;;) {
        uint64_t next_round = clock_monotonic() + rest;
        struct timespec until = clock_timespec(next_round < next_dump ? next_round : next_dump);
        bool has_news = sem_clockwait(&supervisor->has_news, CLOCK_MONOTONIC, &until) == 0;
        struct traced_process held;
        if (has_news && !(gate && tracer_take(&gate->tracer, &held))) {
            return NULL;
        }
        bool is_due = clock_monotonic() >= next_dump;
        rest = collect_round(&supervisor->collector, is_due ? COLLECT_INTERVAL : COLLECT_SOME,
                             has_news ? &held : NULL, gate);
        next_dump = is_due ? clock_monotonic() + every : next_dump;
    }
}

void supervisor_wait(struct supervisor *supervisor) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_collecting, supervisor);
    if (error != 0) {
        error_warn("no profile is written until the program ends: cannot start a thread: %s",
                   strerror(error));
    }
    struct tracer *tracer = supervisor->child.tracer;
    if (tracer && error == 0) {
        tracer->has_offer = &supervisor->has_news;
    }
    child_wait(&supervisor->child);
    if (tracer) {
        tracer_wait_for_the_rest(tracer);
    }
    sem_post(&supervisor->has_news);
    if (error == 0) {
        pthread_join(thread, NULL);
    }
}

static void collect_the_rest(struct collector *collector) {
    struct roster *roster = &collector->roster;
    collector->family = NULL;
    roster_close_doors(roster);
    collector_collect(collector, COLLECT_LAST);
    collector->omissions.unreached += roster->reception.unreadable;
}

/* The profiles are written by now, so nothing is lost if the user does not want to wait. */
static void wait_for_downloads(void) {
    uint64_t deadline = clock_monotonic() + DOWNLOAD_WAIT_SECONDS * CLOCK_SECOND;
    while (download_is_under_way() && clock_monotonic() < deadline &&
           !child_pause_for_interrupt()) {
    }
    if (download_is_under_way()) {
        error_warn("not waiting longer for debuginfod, so some source lines may be missing. "
                   "heapprof symbolize adds them later.");
    }
}

int supervisor_finish(struct supervisor *supervisor) {
    struct collector *collector = &supervisor->collector;
    struct archive *archive = &collector->archive;
    int status = supervisor->child.status;
    collect_the_rest(collector);
    bool published =
        archive_publish(archive) && (!archive->has_library_dump || archive_add_lines(archive));
    if (!published) {
        error_warn("%s", error_text());
    }
    if (WIFSIGNALED(status)) {
        error_warn("%s was ended by signal %d (%s)", supervisor->options->command[0],
                   WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    wait_for_downloads();
    if (published && download_count() > 0 && !archive_add_lines(archive)) {
        error_warn("%s", error_text());
    }
    if (supervisor->options->gate) {
        return gate_conclude(supervisor->options->gate, child_exit_status(&supervisor->child));
    }
    summary_print(archive, &collector->omissions);
    return child_exit_status(&supervisor->child);
}

void supervisor_close(struct supervisor *supervisor) {
    roster_close(&supervisor->collector.roster);
    archive_close(&supervisor->collector.archive);
    sem_destroy(&supervisor->has_news);
}
