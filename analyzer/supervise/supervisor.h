/* Runs a program profiled, and writes the profiles of its processes.
 *
 * Each process keeps its ledger in memory that it shares with us, and writes no profile at exit. We
 * make the profiles from that memory, so it does not matter how a process ends. The main thread
 * only passes signals on, and another one collects. */
#ifndef HEAPPROF_SUPERVISE_SUPERVISOR_H
#define HEAPPROF_SUPERVISE_SUPERVISOR_H

#include "supervise/child.h"
#include "supervise/gate.h"

#include <semaphore.h>

struct supervisor_options {
    const char *const *command; /* ends at a NULL */
    const char *rate;           /* as HEAPPROF_RATE takes it, or NULL */
    const char *out;            /* as HEAPPROF_OUT takes it, or NULL */
    uint64_t every;             /* nanoseconds between profiles of running processes, or 0 */
    const char *log;            /* a file for the program's output, or NULL if it gets ours */
    uint32_t keep;
    struct debug_search search;
    struct gate *gate; /* for a leak check, or NULL; the supervisor opens it */
};

struct supervisor {
    const struct supervisor_options *options;
    const char *preload;
    struct collector collector;
    struct child child;
    sem_t has_news; /* the gate holds a process, or else the program has ended */
};

/* Does all that can fail before the program starts. Close the supervisor after a failure too. */
bool supervisor_open(struct supervisor *supervisor, const struct supervisor_options *options);
/* Starts the program. Call it before any thread is started. */
bool supervisor_start(struct supervisor *supervisor);
/* Passes signals on and collects processes until the program ends. */
void supervisor_wait(struct supervisor *supervisor);
/* Writes the last profiles and prints the summary or the gate's report. Returns the exit status. */
int supervisor_finish(struct supervisor *supervisor);
void supervisor_close(struct supervisor *supervisor);

#endif
