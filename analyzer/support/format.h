/* Quantities as people read them, to three significant digits. The results are temporary
 * strings. */
#ifndef HEAPPROF_SUPPORT_FORMAT_H
#define HEAPPROF_SUPPORT_FORMAT_H

const char *format_bytes(double bytes);
const char *format_count(double count);
const char *format_seconds(double seconds);
/* Like format_seconds, for times that are known only to the millisecond. It gives at least one. */
const char *format_duration(double seconds);
/* Spells a time in as many units as it takes to be right to within `step`, as in "12 d 3 h 5 min".
 */
const char *format_moment(double seconds, double step);
/* Formats a value in one of pprof's units. */
const char *format_value(double value, const char *unit);
/* Like format_value, but with a sign unless the value is 0. */
const char *format_change(double value, const char *unit);
/* Returns a percentage, or a dash if the whole is 0. */
const char *format_share(double part, double whole);

#endif
