/* Stopping every thread of a process with ptrace, and letting them go. No signal is sent and no
 * stop is consumed, so if we die, the kernel lets each thread go on with whatever signal it was
 * taking. */
#ifndef HEAPPROF_TARGET_PAUSE_H
#define HEAPPROF_TARGET_PAUSE_H

#include "support/memory.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

/* A stop is a signal's number, with a ptrace event above it unless that signal is being delivered.
 * This is the stop of a thread that we have interrupted, in a process that was running. */
#define PAUSE_INTERRUPTED (SIGTRAP | PTRACE_EVENT_STOP << 8)

struct paused_thread {
    pid_t id;
    int stop;
};

typedef VECTOR(struct paused_thread) paused_vector;

/* The caller sets the first three fields. Times are nanoseconds on the monotonic clock. */
struct pause {
    pid_t pid;
    uint64_t longest;   /* or 0 for no limit */
    bool is_impatient;  /* it gives up soon on a thread that does not stop */
    bool has_straggler; /* that is why it has failed */
    uint64_t start, deadline, length;
    paused_vector threads; /* by id */
};

typedef bool pause_job(void *context);

/* Runs the job on a thread of its own, which alone may call the functions below. Whatever that
 * thread still traces goes free as it ends, which is the only way to let go of a thread that has
 * not stopped. Only one may run at a time. */
bool pause_run_tracer(pause_job *job, void *context);

/* Errors call the process "it". Call pause_end after a failure too. */
bool pause_begin(struct pause *pause);
/* Stops only this thread, if it stops at once. pause_begin may follow, and pause_end must. */
bool pause_begin_with(struct pause *pause, pid_t thread);
/* Runs a job on yet another thread, so that the pause ends at its deadline even if the job hangs.
 */
bool pause_work(struct pause *pause, pause_job *job, void *context);
/* Returns a traced thread's stop, or 0 if it has ended or is still running at the deadline. */
int pause_await_stop(pid_t thread, uint64_t deadline);
/* Returns whether the deadline is still ahead, and records an error if it is not. */
bool pause_is_in_time(const struct pause *pause);
/* Lets a stopped thread go, with the signal that it was taking. */
void pause_release(struct paused_thread thread);
/* Lets them all go, and sets `length`. A second call does nothing. */
void pause_end(struct pause *pause);

#endif
