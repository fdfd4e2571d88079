/* Text from outside, made safe to show: it can neither steer a terminal, nor hide or reorder what
 * stands around it. */
#ifndef HEAPPROF_SUPPORT_PRINTABLE_H
#define HEAPPROF_SUPPORT_PRINTABLE_H

#include <stddef.h>

/* Does what text_escape does, and also spells as \xNN the bytes of the characters that are
 * invisible, break a line or set the direction of writing. It needs the same capacity. */
size_t printable_escape(char *buffer, size_t capacity, const char *text);

/* No path is longer than this, and hardly any name of a function. */
#define PRINTABLE_LONGEST 4096

/* Copies a text of PRINTABLE_LONGEST bytes or more without its middle. In its place are the
 * number of bytes that were cut and a hash of the whole, which keeps distinct texts distinct. */
void printable_cut(char buffer[PRINTABLE_LONGEST], const char *text, size_t length);

#endif
