/* Writing HTML and SVG. */
#ifndef HEAPPROF_RENDER_MARKUP_H
#define HEAPPROF_RENDER_MARKUP_H

#include "base/compiler.h"
#include "render/table.h"

/* Escapes printable text so that it is safe as content and inside double quotes. Returns a
 * temporary string. */
const char *markup_text(const char *text);

/* Writes the template, calling `fill` for each {{word}} in it. */
void markup_expand(FILE *out, const char *template,
                   void (*fill)(FILE *out, const char *word, const void *context),
                   const void *context);

/* Writes the table, with headings that sort, and frees it. */
void markup_table(FILE *out, struct table table);

/* These hold the files under assets/. */
extern const char ASSET_FLAME_SVG[], ASSET_FLAME_CSS[], ASSET_FLAME_JS[];
extern const char ASSET_REPORT_HTML[], ASSET_REPORT_CSS[], ASSET_REPORT_JS[], ASSET_INDEX_HTML[];

#endif
