/* Function names as people know them. The results are printable temporary strings. */
#ifndef HEAPPROF_SYMBOLS_DEMANGLE_H
#define HEAPPROF_SYMBOLS_DEMANGLE_H

/* Returns C++ without parameters and template arguments, as pprof shows it, and Rust without
 * hashes. */
const char *demangle_short(const char *symbol);
/* Keeps the parameters and template arguments, as sanitizers do. Only this form is not cut if it is
 * very long. */
const char *demangle_full(const char *symbol);
/* Returns the short form, less what differs from one build to the next: .isra.0, .cold and the
 * like, and the numbers of lambdas. */
const char *demangle_portable(const char *symbol);

#endif
