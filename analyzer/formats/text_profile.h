/* A profile from a heap dump in text: scaled up from its samples, and without the allocator's own
 * frames. */
#ifndef HEAPPROF_FORMATS_TEXT_PROFILE_H
#define HEAPPROF_FORMATS_TEXT_PROFILE_H

#include "formats/text_file.h"
#include "model/profile.h"

/* Fills a fresh profile. */
bool text_profile_read(struct profile *profile, struct text_file *file);

#endif
