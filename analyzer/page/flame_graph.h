/* Flame graphs, with level 0 at the top. A script draws them from their data. */
#ifndef HEAPPROF_PAGE_FLAME_GRAPH_H
#define HEAPPROF_PAGE_FLAME_GRAPH_H

#include "page/flame_data.h"

/* Writes a whole SVG file of the first type. It also has a still picture, for viewers that run no
 * script. */
void flame_graph_write_file(FILE *out, const struct flame *flame, const char *title);
/* Writes an element for a page that has the style and the script. */
void flame_graph_write_element(FILE *out, const struct flame_data *data);

#endif
