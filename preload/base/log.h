/* The library's one way to speak: a line on stderr. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_LOG_H
#define HEAPPROF_BASE_LOG_H

#include "base/compiler.h"

enum log_level { LOG_QUIET, LOG_ERROR, LOG_INFO, LOG_AUTO };

/* Remembers which file stderr is. Once descriptor 2 is another file, it is the host's and nothing
 * is written to it. */
void log_start(enum log_level level);

/* Takes text_format's conversions. Print paths as LOG_PATH, so that the cause after them fits. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
#define LOG_PATH "%.400s"

#endif
