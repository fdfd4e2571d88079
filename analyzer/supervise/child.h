/* The program that `run` starts. It keeps our terminal, streams and process group, and each signal
 * reaches it once. Start it before any thread. */
#ifndef HEAPPROF_SUPERVISE_CHILD_H
#define HEAPPROF_SUPERVISE_CHILD_H

#include "supervise/tracer.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

struct child {
    pid_t pid;
    int status;          /* from waitpid, once it has ended */
    sigset_t first_mask; /* the signals that were blocked when we were started */
    pid_t witness;
    int witness_socket;
    struct tracer *tracer; /* set it before the start to have the program traced */
    int log; /* set it before the start to have the program write there; we then close it */
    pthread_mutex_t *wait_lock; /* set it if another of our threads holds it to trace the program */
    bool has_continued_witness;
};

/* Blocks all signals, so that none that is meant for the program ends us. */
void child_prepare(struct child *child);
/* `settings` are NAME=VALUE, up to a NULL, and go into the program's environment. On failure
 * `status` is as a shell would give it. */
bool child_start(struct child *child, const char *const *command, const char *const *settings);
/* Forwards signals until the program ends. */
void child_wait(struct child *child);
/* Sleeps for a moment. Returns true if a signal has asked us to end. */
bool child_pause_for_interrupt(void);
/* Returns the exit status as a shell reports it. */
int child_exit_status(const struct child *child);

#endif
