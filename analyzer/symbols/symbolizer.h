/* Adds source lines and inlined frames to profiles. It keeps files open from one to the next. */
#ifndef HEAPPROF_SYMBOLS_SYMBOLIZER_H
#define HEAPPROF_SYMBOLS_SYMBOLIZER_H

#include "symbols/file_cache.h"

/* Set `search` and `skips_runtimes`, and leave the rest zeroed. */
struct symbolizer {
    const struct debug_search *search;
    /* The debug files of the C and C++ runtimes take longer to open than all else together, and
     * their lines are seldom of interest. */
    bool skips_runtimes;
    struct file_cache files;
};

struct symbolizer_result {
    size_t with_lines, wanting_lines; /* locations */
};

struct symbolizer_result symbolizer_run(struct symbolizer *symbolizer, struct profile *profile);
/* Does that with `root` before the profile's paths, unless the search has a sysroot. */
void symbolizer_run_under(struct symbolizer *symbolizer, struct profile *profile, const char *root);
void symbolizer_close(struct symbolizer *symbolizer);

/* Returns whether a library of this name is part of the C or C++ runtime. */
bool symbolizer_is_runtime(const char *path);

#endif
