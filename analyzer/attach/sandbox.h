/* Whether a process's seccomp filters might kill it for a system call of the library's. */
#ifndef HEAPPROF_ATTACH_SANDBOX_H
#define HEAPPROF_ATTACH_SANDBOX_H

#include "target/pause.h"

/* Only the pause's tracer may call this. The error calls the process "it". */
bool sandbox_check(const struct pause *pause);

#endif
