/* Flame graphs, with the outermost frames at the top. */
#ifndef HEAPPROF_RENDER_FLAME_GRAPH_H
#define HEAPPROF_RENDER_FLAME_GRAPH_H

#include "analysis/flame.h"

/* Writes a whole SVG file, with its own style and script. */
void flame_graph_write_file(FILE *out, const struct flame *flame, const char *title);
/* Writes an element for a page that has the style and script, and this many graphs. */
void flame_graph_write_element(FILE *out, const struct flame *flame, size_t graph_count);
/* With a base, each line has two counts, the base's first, as flamegraph.pl expects. */
void flame_graph_write_folded(FILE *out, const struct flame *flame);

#endif
