/* Folded stacks: lines such as "main;parse;grow 4096", outermost frame first. */
#ifndef HEAPPROF_FORMATS_FOLDED_H
#define HEAPPROF_FORMATS_FOLDED_H

#include "model/profile.h"

/* Fills a fresh profile, and overwrites `bytes` as it parses them. */
bool folded_read(struct profile *profile, byte_vector *bytes);

#endif
