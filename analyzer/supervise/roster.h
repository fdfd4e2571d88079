/* The processes of a run whose ledgers we hold, and what has become of each. */
#ifndef HEAPPROF_SUPERVISE_ROSTER_H
#define HEAPPROF_SUPERVISE_ROSTER_H

#include "supervise/reception.h"
#include "supervise/resident_notes.h"
#include "target/proc.h"

enum fate {
    FATE_RUNNING,
    FATE_ENDED,
    FATE_REPLACED, /* by an exec of a program that has handed over in its turn */
};

struct enrolled {
    struct arrival arrival;
    enum fate fate;
    bool is_collected;         /* for the last time */
    bool is_scanned;           /* and the scan's profile is its last */
    struct proc_status status; /* the latest that /proc gave; zeros if it has given none */
    struct resident_notes notes;
};

struct roster {
    struct reception reception;
    VECTOR(struct enrolled) processes;
    bool can_use_proc; /* it shows our own pid namespace */
    bool is_behind;    /* some processes wait to be taken in */
};

/* Close the roster after a failure too. */
bool roster_open(struct roster *roster);
void roster_close(struct roster *roster);

/* Takes in new processes, and finds the fate of each. */
void roster_update(struct roster *roster);
/* Takes in the last processes, and finds the fate of each. */
void roster_close_doors(struct roster *roster);
/* Lets go of those that have been collected. Returns whether any that are left have ended. If their
 * ledgers take much memory, new processes wait. */
bool roster_prune(struct roster *roster);

#endif
