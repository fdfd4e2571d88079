/* The one way from a ledger to a profile, as docs/profile.md describes it. The library feeds a file
 * with it, and the command a profile in memory. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_BUILDER_H
#define HEAPPROF_PROFILE_BUILDER_H

#include "profile/comments.h"
#include "profile/names.h"

/* Finds the function names and hands every part of the profile to the sink. Returns false if the
 * snapshot's arena fails. A snapshot can be built only once. */
bool builder_build(struct snapshot *snapshot, const struct names_view *view,
                   const struct profile_facts *facts, struct profile_sink *sink);

#endif
