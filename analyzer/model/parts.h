/* A profile in memory as a sink of parts, and as a source of them. See profile/sink.h. */
#ifndef HEAPPROF_MODEL_PARTS_H
#define HEAPPROF_MODEL_PARTS_H

#include "model/profile.h"

struct profile_filler {
    struct profile_sink sink;
    struct profile *profile;
};

/* Returns a filler whose sink adds what it is given to the profile, which must be empty. */
struct profile_filler parts_filler(struct profile *profile);

/* Hands every part of the profile to the sink. */
void parts_emit(const struct profile *profile, struct profile_sink *sink);

#endif
