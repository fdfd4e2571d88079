/* Quantities as people read them, to three significant digits. The results are names. */
#ifndef HEAPPROF_SUPPORT_FORMAT_H
#define HEAPPROF_SUPPORT_FORMAT_H

const char *format_bytes(double bytes);
const char *format_count(double count);
const char *format_seconds(double seconds);
/* In one of pprof's units. */
const char *format_value(double value, const char *unit);
/* The same with a sign, unless it is 0. */
const char *format_change(double value, const char *unit);
/* A dash if the whole is 0. */
const char *format_share(double part, double whole);

#endif
