/* The state files of a run, and the profiles that are made of them. */
#ifndef HEAPPROF_SUPERVISE_COLLECTOR_H
#define HEAPPROF_SUPERVISE_COLLECTOR_H

#include "cli/options.h"
#include "supervise/archive.h"
#include "target/family.h"

struct harvest {
    struct archive archive;
    char directory[PATH_MAX];
    uint64_t begun;        /* calendar nanoseconds */
    struct family *family; /* to tell of processes that have ended, or NULL */
    size_t still_running;
};

/* Makes a private directory for the state files. */
bool harvest_begin(struct harvest *harvest);

enum harvest_scope {
    HARVEST_ENDED,    /* processes that have ended; their files are removed */
    HARVEST_INTERVAL, /* running ones too */
    HARVEST_LAST,     /* all, and the directory is removed */
};

/* Failures are printed, since the program carries on. */
void harvest_collect(struct harvest *harvest, enum harvest_scope scope);

/* A few lines on what was found and what to try next. */
void harvest_summarise(const struct harvest *harvest, const struct request *request);

#endif
