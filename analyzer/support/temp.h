/* Temporary strings, for paths, messages and table cells that are put together on the way. Nobody
 * frees one. They belong to the calling thread and last until it calls temp_release, which a server
 * does after each request. Whatever has to last longer is copied into its owner's string pool. */
#ifndef HEAPPROF_SUPPORT_TEMP_H
#define HEAPPROF_SUPPORT_TEMP_H

#include "base/compiler.h"
#include "support/string_pool.h"

#include <stdarg.h>

/* NULL counts as an empty text. */
const char *temp_copy(const char *text);
/* Takes the bytes up to the first zero, if there is one. */
const char *temp_copy_bytes(const void *bytes, size_t size);
const char *temp_format(const char *format, ...) PRINTF_LIKE(1, 2);
const char *temp_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Returns a text of any length as it can be shown: escaped, and cut if it is very long. See
 * printable.h. Distinct texts stay distinct, unless one spells out what the other has. */
const char *temp_printable(const char *text);
/* These do one half of that each. */
const char *temp_escaped(const char *text);
const char *temp_bounded(const char *text);

void temp_release(void);

#endif
