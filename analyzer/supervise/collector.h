/* Collects the state files of a run, and turns them into profiles. */
#ifndef HEAPPROF_SUPERVISE_COLLECTOR_H
#define HEAPPROF_SUPERVISE_COLLECTOR_H

#include "supervise/archive.h"
#include "target/family.h"

struct collector {
    struct archive archive;
    char directory[PATH_MAX];
    uint64_t begun; /* calendar nanoseconds */
    size_t still_running;
};

/* Makes a private directory for the state files. */
bool collector_begin(struct collector *collector);
/* Removes that directory, if it was made. */
void collector_end(const struct collector *collector);

enum collect_scope {
    COLLECT_ENDED,    /* processes that have ended, whose files are then removed */
    COLLECT_INTERVAL, /* running processes too */
    COLLECT_LAST,     /* all processes, and every file is removed */
};

/* Failures are printed and not returned, since the program carries on. `family` is told of each
 * process that has ended, and may be NULL. */
void collector_collect(struct collector *collector, enum collect_scope scope,
                       struct family *family);

#endif
