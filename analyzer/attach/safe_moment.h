/* Finding a paused thread that can call dlopen. It must not be in the middle of anything that
 * dlopen needs too, such as malloc: there it would wait for itself, or find things half changed. */
#ifndef HEAPPROF_ATTACH_SAFE_MOMENT_H
#define HEAPPROF_ATTACH_SAFE_MOMENT_H

#include "attach/subject.h"
#include "stacks/code_map.h"
#include "target/loan.h"

/* Only so many threads are looked at in one pause, and `attempt` varies which. Returns NULL if
 * there is one. Otherwise returns why not, as a temporary string that calls the process "it". Only
 * the pause's tracer may call this. */
const char *safe_moment_find(struct loan *loan, struct pause *pause, const struct subject *subject,
                             struct code_map *code, unsigned attempt);

#endif
