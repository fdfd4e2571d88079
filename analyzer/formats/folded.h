/* Folded stacks: lines such as "main;parse;grow 4096", outermost frame first. */
#ifndef HEAPPROF_FORMATS_FOLDED_H
#define HEAPPROF_FORMATS_FOLDED_H

#include "formats/text_file.h"
#include "model/profile.h"

/* Fills a fresh profile, and overwrites the text as it parses it. */
bool folded_read(struct profile *profile, struct text_file *file);

#endif
