/* The functions that a profile's drop_frames and keep_frames ask its readers to leave out, together
 * with all that they call. Other profilers hide their allocators that way. */
#ifndef HEAPPROF_ANALYSIS_DROPPED_FRAMES_H
#define HEAPPROF_ANALYSIS_DROPPED_FRAMES_H

#include "model/profile.h"
#include "support/pattern.h"

struct dropped_frames {
    struct pattern drop, keep;
};

/* Fails if an expression is more than a list of names. Nothing is dropped then. Free `dropped`
 * either way. */
bool dropped_frames_read(struct dropped_frames *dropped, const struct profile *profile);
/* `function` must be a demangled name. */
bool dropped_frames_include(const struct dropped_frames *dropped, const char *function);
void dropped_frames_free(struct dropped_frames *dropped);

#endif
