/* heapprof's API, for C and C++. See docs/api.md.
 *
 * There is nothing to link. The calls reach libheapprof.so if the process has it, and otherwise
 * do nothing. They may be made from any thread, and from signal handlers. */
#ifndef HEAPPROF_H
#define HEAPPROF_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The values of the profile's sample types of the same names: estimates, unless the rate is 1.
 * Later releases add fields at the end only. */
typedef struct heapprof_stats {
    uint64_t alloc_objects;
    uint64_t alloc_space;
    uint64_t inuse_objects;
    uint64_t inuse_space;
    uint64_t peak_space;
    uint64_t temp_objects;
    uint64_t temp_space;
    uint64_t rate;           /* mean bytes between samples; 0 while paused */
    uint64_t profiler_bytes; /* address space that the profiler has mapped for itself */
    uint64_t lost_samples;
    uint64_t lost_stacks;
    uint64_t lost_blocks;
    uint64_t lost_frees;
    uint64_t lost_dumps;
} heapprof_stats_t;

#ifndef HEAPPROF_BUILDING_LIBRARY

/* Returns whether the library is loaded and profiling. */
static inline int heapprof_active(void);

/* Writes a profile to `path`, or under the usual names if it is NULL.
 * Returns 0 or a negative errno: -ENOSYS without the library. */
static inline int heapprof_dump(const char *path);

/* Sets the mean bytes between samples: 1 records every allocation and 0 pauses. Other threads
 * follow at their next sample. Returns 0, -EINVAL above 2 GiB, or -ENOSYS. */
static inline int heapprof_set_rate(size_t bytes);

/* Pass sizeof *stats as `size`. Returns 0, or -ENOSYS with every field 0. */
static inline int heapprof_stats(struct heapprof_stats *stats, size_t size);

/* These two report the blocks of a pool or arena. A block here and a malloc block may share an
 * address. */
static inline void heapprof_track(const void *block, size_t size);
static inline void heapprof_untrack(const void *block);

/* The rest of this file is how those functions find the library. A weak symbol would stay null in a
 * non-PIE program. */

static struct {
    int looked;
    int (*active)(void);
    int (*dump)(const char *);
    int (*set_rate)(size_t);
    int (*stats)(struct heapprof_stats *, size_t);
    void (*track)(const void *, size_t);
    void (*untrack)(const void *);
} heapprof_library_;

static int heapprof_bind_(void *function, const char *name) {
    void *address = dlsym(NULL, name); /* RTLD_DEFAULT, without _GNU_SOURCE */
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

/* Runs before main, so that later calls need no loader lock. */
__attribute__((constructor)) static void heapprof_look_(void) {
    if (heapprof_library_.looked) {
        return;
    }
    if (heapprof_bind_(&heapprof_library_.active, "heapprof_active")) {
        heapprof_bind_(&heapprof_library_.dump, "heapprof_dump");
        heapprof_bind_(&heapprof_library_.set_rate, "heapprof_set_rate");
        heapprof_bind_(&heapprof_library_.stats, "heapprof_stats");
        heapprof_bind_(&heapprof_library_.track, "heapprof_track");
        heapprof_bind_(&heapprof_library_.untrack, "heapprof_untrack");
    } else {
        dlerror();
    }
    heapprof_library_.looked = 1;
}

#define HEAPPROF_HAS_(function)                                                                    \
    (heapprof_library_.function || (heapprof_look_(), heapprof_library_.function))

static inline int heapprof_active(void) {
    return HEAPPROF_HAS_(active) && heapprof_library_.active();
}

static inline int heapprof_dump(const char *path) {
    return HEAPPROF_HAS_(dump) ? heapprof_library_.dump(path) : -ENOSYS;
}

static inline int heapprof_set_rate(size_t bytes) {
    return HEAPPROF_HAS_(set_rate) ? heapprof_library_.set_rate(bytes) : -ENOSYS;
}

static inline int heapprof_stats(struct heapprof_stats *stats, size_t size) {
    if (HEAPPROF_HAS_(stats)) {
        return heapprof_library_.stats(stats, size);
    }
    memset(stats, 0, size);
    return -ENOSYS;
}

/* This is always inlined, so that the profile's innermost frame is the caller. */
__attribute__((always_inline)) static inline void heapprof_track(const void *block, size_t size) {
    if (HEAPPROF_HAS_(track)) {
        heapprof_library_.track(block, size);
    }
}

static inline void heapprof_untrack(const void *block) {
    if (HEAPPROF_HAS_(untrack)) {
        heapprof_library_.untrack(block);
    }
}

#undef HEAPPROF_HAS_

#endif
#endif
