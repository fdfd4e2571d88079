/* Putting the hooks into a paused process, and taking them out. Each write leaves a process that
 * works, so we can die between any two. Errors call the process "it". */
#ifndef HEAPPROF_ATTACH_PATCHING_H
#define HEAPPROF_ATTACH_PATCHING_H

#include "attach/hooks.h"
#include "target/pause.h"

/* Only the pause's tracer may call this. The subject's note must be filled in. */
bool patching_install(const struct hooks *hooks, const struct subject *subject,
                      const struct pause *pause);

/* Returns whether an attachment has left hooks or a ledger in use, as it does if it is killed. */
bool patching_has_leftovers(const struct subject *subject);

/* Pauses the process, takes out the hooks that its note lists, and takes its ledger from it. Then
 * sets the note's `is_quiet`, unless a thread stays in the middle of a sample. Adds to `paused`. */
bool patching_remove(struct subject *subject, uint64_t *paused);

#endif
