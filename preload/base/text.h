/* Strings without stdio or locales. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_TEXT_H
#define HEAPPROF_BASE_TEXT_H

#include "base/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Works like snprintf for %s, %d, %u and %x, with `l` or `z`, a zero-padded width and a precision.
 * Always ends the string. Returns false if it had to cut the string short. */
bool text_format(char *buffer, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_format_list(char *buffer, size_t capacity, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* Copies `text`, spelling control characters and bytes that are not UTF-8 as \xNN. The whole of
 * it fits in TEXT_ESCAPED_CAPACITY(strlen(text)) bytes. Returns the length written. */
size_t text_escape(char *buffer, size_t capacity, const char *text);
#define TEXT_ESCAPED_CAPACITY(length) (4 * (length) + 1)

/* Reads decimal digits and moves `*text` past them. Returns false if there are none or too many. */
bool text_read_decimal(const char **text, uint64_t *value);

/* Returns whether the two are equal, ignoring the case of ASCII letters. */
bool text_same_word(const char *text, const char *word);
/* Returns what follows `prefix` in `text`, ignoring case, or NULL if `text` does not begin with
 * it. */
const char *text_after_prefix(const char *text, const char *prefix);

/* Replaces each run of digits by one #, so that the threads of a pool get one name. */
void text_hide_numbers(char *text);

/* Returns what follows the last slash. */
const char *text_base_name(const char *path);
/* Returns the length of the path up to and including the last slash, as "%.*s" takes it. */
int text_directory_length(const char *path);

#endif
