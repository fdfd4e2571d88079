/* Follows a program and its descendants with ptrace, to hold each process as it ends, while its
 * memory is still whole. Signals and stops pass through untouched. If we die, all of them go on.
 *
 * The kernel takes orders only from the thread that traces, so everything here is for the main
 * thread, except for the last two functions. */
#ifndef HEAPPROF_SUPERVISE_TRACER_H
#define HEAPPROF_SUPERVISE_TRACER_H

#include "target/proc.h"
#include "target/registers.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

struct traced_process {
    pid_t pid;
    char name[16];
    bool has_own_program; /* it has made an exec since it was forked */
    /* The rest is set as it ends. */
    pid_t held;            /* the thread that keeps its memory alive, or 0 */
    thread_vector threads; /* those that were cut short by its end */
    uint64_t held_since;
    bool is_offered;
};

typedef VECTOR(struct traced_process) traced_process_vector;

struct tracer {
    pid_t program;
    int go_ahead[2]; /* a pipe, on which the program waits until it is traced */
    VECTOR(struct traced_thread) threads;
    traced_process_vector processes;
    traced_process_vector missed; /* they ended, and could not be held */
    size_t offered_count;         /* those that have yet to come back */
    /* This is posted once for each process that is offered. While it is NULL, none is held. */
    sem_t *has_offer;
    pthread_mutex_t lock; /* for the rest */
    traced_process_vector offers;
    pid_vector returned;
};

/* Close the tracer after a failure too. */
bool tracer_open(struct tracer *tracer);
void tracer_close(struct tracer *tracer);

/* The forked child calls this before its exec. It must not go on if the result is false. */
bool tracer_await(const struct tracer *tracer);
/* Returns once the child has made its exec or has ended, which is left for waitpid to tell. */
bool tracer_begin(struct tracer *tracer, pid_t child);

/* Attends to the processes without waiting. Returns true if the program has stopped, continued or
 * ended, and then sets `status` as waitpid would. */
bool tracer_poll(struct tracer *tracer, int *status);
/* Is like sigwaitinfo, but also returns when tracer_poll is due. `signals` must have SIGCHLD. */
int tracer_wait_for_signal(const sigset_t *signals, siginfo_t *details);
/* Gives the program's descendants a moment to end. Those that remain in `processes` afterwards and
 * are not offered are still running. They are free of us only when we exit. */
void tracer_wait_for_the_rest(struct tracer *tracer);

/* Takes the process that has been offered for longest, with its `threads`. Returns false if there
 * is none. */
bool tracer_take(struct tracer *tracer, struct traced_process *process);
/* Lets a process that was taken end. */
void tracer_give_back(struct tracer *tracer, pid_t pid);

#endif
