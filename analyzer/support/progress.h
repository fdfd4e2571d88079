/* One line on stderr that shows how long work is going. It appears only on a terminal, and only
 * once the command has run for a moment. */
#ifndef HEAPPROF_SUPPORT_PROGRESS_H
#define HEAPPROF_SUPPORT_PROGRESS_H

#include <stddef.h>

/* This is cheap enough to call a few thousand times a second. `total` is 0 if it is not known. */
void progress_show(const char *doing, const char *subject, size_t done, size_t total);
void progress_clear(void);
/* Shows nothing from here on. */
void progress_silence(void);

#endif
