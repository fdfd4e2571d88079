/* Sizes, durations and switches as people write them. Safe inside malloc.
 * Each function returns false, leaving its result alone, unless the whole text is valid. */
#ifndef HEAPPROF_BASE_QUANTITY_H
#define HEAPPROF_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Parses a whole number. */
bool quantity_parse_count(const char *text, uint64_t *count);
/* Parses sizes such as 524288, 512k, 512KB, 512 KiB or 0.5M, in powers of 1024. */
bool quantity_parse_size(const char *text, uint64_t *bytes);
/* Parses times such as 250ms, 30s, 5m, 1.5h or 2d. A bare number is in seconds. */
bool quantity_parse_duration(const char *text, uint64_t *nanoseconds);
/* Parses 1 or 0, on or off, true or false, yes or no. */
bool quantity_parse_switch(const char *text, bool *on);

#endif
