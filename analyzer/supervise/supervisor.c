#include "supervise/supervisor.h"

#include "supervise/launch.h"
#include "supervise/summary.h"
#include "support/error.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The files of processes that have ended are cleared away this often. */
#define COLLECTING_PERIOD CLOCK_SECOND

bool supervisor_open(struct supervisor *supervisor, const struct supervisor_options *options) {
    *supervisor = (struct supervisor){.options = options};
    struct collector *collector = &supervisor->collector;
    bool opened = archive_open(&collector->archive, options->out, &options->search);
    collector->archive.keep = options->keep;
    return opened && (supervisor->preload = launch_preload_for(options->command[0])) &&
           collector_begin(collector);
}

bool supervisor_start(struct supervisor *supervisor) {
    const struct collector *collector = &supervisor->collector;
    const char *rate = supervisor->options->rate;
    const char *settings[] = {temp_format("LD_PRELOAD=%s", supervisor->preload),
                              temp_format("HEAPPROF_STATE_DIR=%s", collector->directory),
                              temp_format("HEAPPROF_OUT=%s", collector->archive.latest),
                              "HEAPPROF_AT_EXIT=0",
                              rate ? temp_format("HEAPPROF_RATE=%s", rate) : NULL,
                              NULL};
    if (!child_start(&supervisor->child, supervisor->options->command, settings)) {
        return false;
    }
    /* The streams are the program's. We must not be why a pipe stays open, and our words go to
     * stderr. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return true;
}

static void collect(struct collector *collector, struct family *family, enum collect_scope scope) {
    if (family) {
        pthread_mutex_lock(&family->lock);
    }
    collector_collect(collector, scope, family);
    if (family) {
        pthread_mutex_unlock(&family->lock);
    }
    temp_release();
}

void supervisor_wait(struct supervisor *supervisor, struct family *family) {
    uint64_t every = supervisor->options->every;
    uint64_t next_dump = every ? clock_monotonic() + every : UINT64_MAX;
    for (;;) {
        uint64_t next_round = clock_monotonic() + COLLECTING_PERIOD;
        if (child_wait(&supervisor->child, next_round < next_dump ? next_round : next_dump)) {
            return;
        }
        bool is_due = clock_monotonic() >= next_dump;
        collect(&supervisor->collector, family, is_due ? COLLECT_INTERVAL : COLLECT_ENDED);
        next_dump = is_due ? clock_monotonic() + every : next_dump;
    }
}

void supervisor_finish(struct supervisor *supervisor) {
    int status = supervisor->child.status;
    if (WIFSIGNALED(status)) {
        error_warn("%s was ended by signal %d (%s)", supervisor->options->command[0],
                   WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    collect(&supervisor->collector, NULL, COLLECT_LAST);
    summary_print(&supervisor->collector);
}

void supervisor_close(struct supervisor *supervisor) {
    collector_end(&supervisor->collector);
    archive_close(&supervisor->collector.archive);
}
