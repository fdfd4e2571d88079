/* The comments of a profile that give the resident set and its history.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_RESIDENT_FACTS_H
#define HEAPPROF_PROFILE_RESIDENT_FACTS_H

#include "profile/comments.h"
#include "profile/snapshot.h"

void resident_facts_add(struct profile_sink *sink, const struct snapshot *snapshot,
                        const struct profile_facts *facts);

#endif
