#include "supervise/collector.h"

#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "support/error.h"
#include "target/state_directory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool collector_begin(struct collector *collector) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent == '/' ? parent : "/tmp";
    snprintf(collector->directory, sizeof collector->directory, "%s/heapprof-XXXXXX", parent);
    if (!mkdtemp(collector->directory)) {
        return FAIL("cannot make a directory in %s: %s. Set TMPDIR to another.", parent,
                    strerror(errno));
    }
    /* A server that root starts hands its work to other users. */
    if (geteuid() == 0) {
        chmod(collector->directory, 01733);
    }
    collector->begun = clock_calendar();
    return true;
}

struct round {
    struct collector *collector;
    enum collect_scope scope;
    struct family *family;
};

static void collect_one(const char *path, void *context) {
    const struct round *round = context;
    struct collector *collector = round->collector;
    if (round->scope == COLLECT_ENDED && ledger_copy_is_written(path)) {
        return;
    }
    struct ledger_copy copy = {0};
    /* A file that cannot be read is being made, or has just been removed by an exec. */
    if (ledger_copy_from_file(&copy, path, true)) {
        /* After an exec, a new file soon has the same name. So check the lock again, and remove the
         * file before the slow work. */
        if (!copy.is_written && !ledger_copy_is_written(path)) {
            unlink(path);
        }
        pid_t pid = copy.is_written ? (pid_t)copy.summary.identity.pid : 0;
        if (!archive_add(&collector->archive, &copy, DUMP_INTERVAL, pid)) {
            error_warn("%s", error_text());
        }
        if (round->family && !copy.is_written) {
            family_add_final_copy(round->family, &copy);
        }
        collector->still_running += copy.is_written && round->scope == COLLECT_LAST;
    } else if (round->scope == COLLECT_LAST) {
        error_warn("%s: %s", path, error_text());
    }
    if (round->scope == COLLECT_LAST) {
        unlink(path);
    }
    ledger_copy_free(&copy);
}

/* A dump that was asked for during the run keeps the short name. It gets its source lines here. */
static bool keep_requested_dump(struct collector *collector) {
    const char *path = collector->archive.latest;
    struct claim holder;
    struct profile *profile =
        claim_read(&holder, path) && holder.asked_for ? read_profile(path) : NULL;
    bool requested =
        profile && profile_number_fact(profile, FACT_STARTED) >= (int64_t)collector->begun;
    if (requested) {
        symbolizer_run(&collector->archive.symbolizer, profile);
        pprof_write_file(profile, path);
    }
    profile_free(profile);
    return requested;
}

void collector_collect(struct collector *collector, enum collect_scope scope,
                       struct family *family) {
    bool done = state_directory_visit(collector->directory, collect_one,
                                      &(struct round){collector, scope, family}) &&
                (scope == COLLECT_ENDED || keep_requested_dump(collector) ||
                 archive_publish(&collector->archive));
    if (!done) {
        error_warn("%s", error_text());
    }
}

void collector_end(const struct collector *collector) {
    if (collector->begun != 0) {
        rmdir(collector->directory);
    }
}
