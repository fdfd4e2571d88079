#include "bind/next.h"

#include "base/clock.h"
#include "base/system.h"
#include "bind/exports.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

static void look_up(void *function, const char *name) {
    void *address = dlsym(RTLD_NEXT, name);
    /* dlsym passes over symbols that only have old versions, as libc_malloc_debug.so's do. */
    struct export first = exports_find_behind(name);
    if (first.address && first.image < image_find_permanent((uintptr_t)address)) {
        address = first.address;
    }
    if (address) {
        memcpy(function, &address, sizeof address);
    }
}

/* A library that replaces the clock, as libfaketime does, allocates under a lock of its own that we
 * would then want. So we use libc's clock, unless the program itself defines one, which we take to
 * be deliberate. */
static void choose_clock(void) {
    size_t count;
    const struct image *images = image_permanent_list(&count);
    const struct image *libc = image_find_permanent((uintptr_t)gnu_get_libc_version());
    void *address = libc && !exports_find_in(images, "clock_gettime")
                        ? exports_find_in(libc, "clock_gettime")
                        : NULL;
    if (address) {
        memcpy(&clock_source, &address, sizeof address);
        clock_is_real = true;
    }
}

void next_resolve(struct next_functions *next) {
    look_up(&next->free, "free");
    look_up(&next->malloc, "malloc");
    look_up(&next->realloc, "realloc");
    look_up(&next->posix_memalign, "posix_memalign");
    look_up(&next->aligned_alloc, "aligned_alloc");
    look_up(&next->memalign, "memalign");
    look_up(&next->valloc, "valloc");
    look_up(&next->pvalloc, "pvalloc");
    look_up(&next->exit, "_exit");
    look_up(&next->execve, "execve");
    look_up(&next->execvpe, "execvpe");
    look_up(&next->fexecve, "fexecve");
    look_up(&next->execv, "execv");
    look_up(&next->execvp, "execvp");
    look_up(&next->mmap, "mmap");
    look_up(&next->munmap, "munmap");
    look_up(&next->sbrk, "sbrk");
    look_up(&next->pipe2, "pipe2");
    look_up(&next->mincore, "mincore");
    /* calloc comes last, since before glibc 2.34 dlsym keeps a block from calloc if it can get
     * one. */
    look_up(&next->calloc, "calloc");
    choose_clock();
}

static void *map_array(size_t count, size_t size) {
    return system_map(count * size);
}

/* NOLINTBEGIN(readability-non-const-parameter): libc sets the signatures. */
static int refuse_pipe(int descriptors[2], int flags) {
    (void)descriptors, (void)flags;
    errno = ENOSYS;
    return -1;
}

static int refuse_mincore(void *start, size_t size, unsigned char *pages) {
    (void)start, (void)size, (void)pages;
    errno = ENOSYS;
    return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

void next_isolate(struct next_functions *next) {
    next->malloc = system_map;
    next->calloc = map_array;
    next->pipe2 = refuse_pipe;
    next->mincore = refuse_mincore;
}
