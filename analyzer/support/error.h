/* The command's one way to report trouble. A function that fails records why and returns false or
 * NULL, its callers may add what they were working on, and main prints the line. */
#ifndef HEAPPROF_SUPPORT_ERROR_H
#define HEAPPROF_SUPPORT_ERROR_H

#include "base/compiler.h"

#include <stdbool.h>

enum status { STATUS_DONE, STATUS_FOUND, STATUS_ERROR };

void error_record(const char *format, ...) PRINTF_LIKE(1, 2);
const char *error_text(void);

/* Both macros record an error and evaluate to false. */
#define FAIL(...) (error_record(__VA_ARGS__), false)
#define FAIL_IN(subject) FAIL("%s: %s", subject, error_text())

/* Prints one line on stderr now. */
void error_warn(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
