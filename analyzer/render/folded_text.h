/* A flame graph's stacks as lines of text, which flamegraph.pl and speedscope read. */
#ifndef HEAPPROF_RENDER_FOLDED_TEXT_H
#define HEAPPROF_RENDER_FOLDED_TEXT_H

#include "analysis/flame.h"

/* Writes the first type. With a base, each line has two counts, and the base's comes first. */
void folded_text_write(FILE *out, const struct flame *flame);

#endif
