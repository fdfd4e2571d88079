/* The program that `run` starts. It keeps our terminal, streams and process group, and each signal
 * reaches it once. Start it before any thread. */
#ifndef HEAPPROF_SUPERVISE_CHILD_H
#define HEAPPROF_SUPERVISE_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct child {
    pid_t pid;
    int status; /* from waitpid, once it has ended */
    sigset_t signals;
    pid_t witness;
    int witness_socket;
};

/* `settings` are NAME=VALUE, up to a NULL, and go into the program's environment. On failure
 * `status` is as a shell would give it. */
bool child_start(struct child *child, const char *const *command, const char *const *settings);
/* Forwards signals until the program ends or the monotonic `deadline` comes. Returns true if the
 * program has ended. */
bool child_wait(struct child *child, uint64_t deadline);
/* Returns the exit status as a shell reports it. */
int child_exit_status(const struct child *child);

#endif
