/* Writing HTML and SVG. */
#ifndef HEAPPROF_PAGE_MARKUP_H
#define HEAPPROF_PAGE_MARKUP_H

#include "support/terminal.h"

/* Escapes printable text so that it is safe as content and inside double quotes. Returns a
 * temporary string. */
const char *markup_text(const char *text);
const char *markup_class(enum style style);
/* The text must be printable, and is escaped. */
void markup_paragraph(FILE *out, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes the template, calling `fill` for each {{word}} in it. */
void markup_expand(FILE *out, const char *template,
                   void (*fill)(FILE *out, const char *word, const void *context),
                   const void *context);

#endif
