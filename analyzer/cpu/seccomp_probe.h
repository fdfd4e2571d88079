/* A seccomp filter may kill whoever makes a call that it does not list, as systemd's usual one
 * does. The command may be a service's supervisor, so it tries an unusual call in a child first. */
#ifndef HEAPPROF_CPU_SECCOMP_PROBE_H
#define HEAPPROF_CPU_SECCOMP_PROBE_H

#include <stdbool.h>

bool seccomp_probe_has_filter(void);
/* Returns false if the action would kill us. It may only make system calls. */
bool seccomp_probe_survives(void (*action)(void));

#endif
