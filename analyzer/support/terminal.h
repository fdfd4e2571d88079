/* Writing to standard output: in colour and cut to fit on a terminal, plain and whole elsewhere.
 * All text must be printable already: see temp_printable. */
#ifndef HEAPPROF_SUPPORT_TERMINAL_H
#define HEAPPROF_SUPPORT_TERMINAL_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_HEADING, STYLE_FAINT, STYLE_BAD, STYLE_DOUBTFUL, STYLE_GOOD };

/* Returns SIZE_MAX if output is not a terminal. */
size_t terminal_width(void);
bool terminal_uses_colour(void);
size_t terminal_columns_of(const char *text);
/* Returns the text, without its middle if it is wider than `columns`. */
const char *terminal_fit(const char *text, size_t columns);
/* Returns as many words as fit, and moves past them. */
const char *terminal_next_line(const char **text, size_t columns);

void terminal_print(enum style style, const char *text, size_t columns);
/* Wraps between words, and ends the line. */
void terminal_indented(enum style style, size_t indent, const char *text);
void terminal_paragraph(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
