/* Turns the ledgers of a run's processes into profiles. Its failures are printed and not returned,
 * since the program carries on. */
#ifndef HEAPPROF_SUPERVISE_COLLECTOR_H
#define HEAPPROF_SUPERVISE_COLLECTOR_H

#include "supervise/archive.h"
#include "supervise/roster.h"
#include "target/family.h"

/* What the profiles of a run do not show. */
struct omissions {
    size_t still_running;
    size_t unwritten;  /* profiles */
    size_t incomplete; /* profiles whose ledgers had lost something */
    size_t unreached;  /* processes whose ledgers we never had */
    size_t unprofiled; /* programs that were started, and never came to us */
    char first_unprofiled[64];
    /* Of the programs that ended in an exec, this one had allocated most. */
    char replaced[64];
    uint64_t replaced_bytes;
};

struct collector {
    struct roster roster;
    struct archive archive;
    struct family *family; /* is told of each process, or is NULL */
    struct omissions omissions;
};

enum collect_scope {
    COLLECT_SOME,        /* processes that have ended, for as long as the roster can go unwatched */
    COLLECT_FOR_REQUEST, /* all that have ended, on a thread of the HTTP server */
    COLLECT_INTERVAL,    /* running processes too */
    COLLECT_LAST,        /* all processes, for the last time */
};

/* Call this after roster_update. With a family, hold its lock over both. Returns whether processes
 * that have ended are left. */
bool collector_collect(struct collector *collector, enum collect_scope scope);

/* Writes the profile of a process that is ending, in place of the one that it would get. */
void collector_keep_scan(struct collector *collector, pid_t pid, const struct ledger_copy *copy,
                         const struct profile *profile);

/* From here on, the family's members are the run's processes. */
void collector_supply_family(struct collector *collector, struct family *family);

#endif
