/* Why the kernel does not let us at another process, and what the user can do about it. The kernel
 * gives one or two error numbers for a dozen causes, so this goes over its rules again. */
#ifndef HEAPPROF_TARGET_REFUSAL_H
#define HEAPPROF_TARGET_REFUSAL_H

#include <sys/types.h>

enum refusal {
    REFUSAL_GONE,       /* the process has ended, or never was */
    REFUSAL_DENIED,     /* it is there, and we may not read it */
    REFUSAL_PRIVILEGED, /* likewise, and its program is one that ignores LD_PRELOAD */
    REFUSAL_OTHER,      /* the error has nothing to do with the process */
};

/* Records an error that gives the cause and the cure, and calls the process "it". `error` is the
 * errno of opening one of its files in /proc, of ptrace, or of process_vm_readv. */
enum refusal refusal_record(pid_t pid, int error);

#endif
