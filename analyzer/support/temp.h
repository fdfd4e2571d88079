/* Strings that are stored once and last until names_forget. Two names are equal if and only if
 * their pointers are, also across profiles. The empty name is NO_NAME, never NULL. */
#ifndef HEAPPROF_SUPPORT_TEMP_H
#define HEAPPROF_SUPPORT_TEMP_H

#include "base/compiler.h"

#include <stdarg.h>
#include <stddef.h>

extern const char NO_NAME[];

const char *names_of(const char *text);
/* Up to the first zero, if there is one. */
const char *names_of_bytes(const void *bytes, size_t size);
const char *names_format(const char *format, ...) PRINTF_LIKE(1, 2);
const char *names_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* With control characters and bytes that are not UTF-8 spelt \xNN. */
const char *names_printable(const char *text);

void names_forget(void);

#endif
