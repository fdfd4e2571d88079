/* Turns a snapshot into a pprof message, as docs/profile.md describes it.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_BUILDER_H
#define HEAPPROF_PROFILE_BUILDER_H

#include "profile/comments.h"
#include "profile/snapshot.h"

/* False if the snapshot's arena fails. A snapshot can be built once. */
bool builder_build(struct snapshot *snapshot, const struct profile_facts *facts,
                   ProtobufCBuffer *output);

#endif
