#include "bind/next.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/system.h"
#include "bind/dynamic.h"
#include "bind/exports.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

struct entry {
    const char *name;
    uint16_t offset; /* in struct next_functions */
    /* Each redirected symbol costs a copied page, so the rest are left alone. */
    bool redirected;
};

#define FIELD(name) offsetof(struct next_functions, name)

/* sigaction is last, so that the others are known once it is. */
static const struct entry SIGNAL_ENTRIES[] = {
    {"sigset", FIELD(sigset)},
    {"sysv_signal", FIELD(sysv_signal)},
    {"bsd_signal", FIELD(bsd_signal)},
    {"signal", FIELD(signal), true},
    {"sigaction", FIELD(sigaction), true},
};

/* pthread_create is last, for the same reason. All versions of each name are one function on the
 * processors that we run on, so the default version serves every caller. */
static const struct entry THREAD_ENTRIES[] = {
    {"thrd_create", FIELD(thrd_create)},
    {"thrd_detach", FIELD(thrd_detach)},
    {"thrd_join", FIELD(thrd_join)},
    {"pthread_detach", FIELD(pthread_detach)},
    {"pthread_join", FIELD(pthread_join)},
    {"pthread_tryjoin_np", FIELD(pthread_tryjoin_np)},
    {"pthread_timedjoin_np", FIELD(pthread_timedjoin_np)},
#if __GLIBC_PREREQ(2, 31)
    {"pthread_clockjoin_np", FIELD(pthread_clockjoin_np)},
#endif
    {"pthread_create", FIELD(pthread_create)},
};

/* calloc is last, since before glibc 2.34 dlsym keeps a block from calloc if it can get one. */
static const struct entry OTHER_ENTRIES[] = {
    {"free", FIELD(free), true},
    {"malloc", FIELD(malloc), true},
    {"realloc", FIELD(realloc), true},
    {"posix_memalign", FIELD(posix_memalign), true},
    {"aligned_alloc", FIELD(aligned_alloc), true},
    {"memalign", FIELD(memalign), true},
    {"valloc", FIELD(valloc), true},
    {"pvalloc", FIELD(pvalloc), true},
    {"strdup", FIELD(strdup)},
    {"strndup", FIELD(strndup)},
    {"_exit", FIELD(exit), true},
    {"execve", FIELD(execve)},
    {"execvpe", FIELD(execvpe)},
    {"fexecve", FIELD(fexecve)},
    {"execv", FIELD(execv)},
    {"execvp", FIELD(execvp)},
    {"mmap", FIELD(mmap)},
    {"mmap64", FIELD(mmap64)},
    {"munmap", FIELD(munmap)},
    {"mremap", FIELD(mremap)},
    {"mprotect", FIELD(mprotect)},
    {"pkey_mprotect", FIELD(pkey_mprotect)},
    {"sbrk", FIELD(sbrk)},
    {"pthread_setname_np", FIELD(pthread_setname_np), true},
    {"prctl", FIELD(prctl), true},
    {"pipe2", FIELD(pipe2)},
    {"mincore", FIELD(mincore)},
    {"calloc", FIELD(calloc), true},
};

static void set(void *function, void *address) {
    if (address) {
        memcpy(function, &address, sizeof address);
    }
}

bool next_libc_comes_first(void) {
    const struct image *libc = exports_libc();
    const struct image *ours = image_find_ours();
    return libc && (!ours || libc < ours);
}

static void *find_behind(const char *name) {
    void *address = dlsym(RTLD_NEXT, name);
    /* dlsym passes over symbols that only have old versions, as libc_malloc_debug.so's do. */
    struct export first = exports_find_behind(name);
    bool passed_over = first.address && first.image < image_find_permanent((uintptr_t)address);
    return passed_over ? first.address : address;
}

static void look_up(struct next_functions *next, const struct entry *entries, size_t count) {
    bool libc_comes_first = next_libc_comes_first();
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        set((char *)next + entry->offset,
            libc_comes_first ? exports_find_ahead(entry->name).address : find_behind(entry->name));
    }
}

/* An allocator's own strdup, such as mimalloc's, takes its block without a call to malloc. libc's
 * gets the same block by way of ours. */
static void copy_strings_with_libc(struct next_functions *next) {
    const struct image *libc = exports_libc();
    const struct image *allocator = image_find_permanent((uintptr_t)next->malloc);
    if (!libc || !allocator || allocator == libc || exports_find_ahead("malloc").address) {
        return;
    }
    if (image_holds(allocator, (uintptr_t)next->strdup)) {
        set(&next->strdup, exports_find_in(libc, "strdup"));
    }
    if (image_holds(allocator, (uintptr_t)next->strndup)) {
        set(&next->strndup, exports_find_in(libc, "strndup"));
    }
}

/* A library that replaces the clock, as libfaketime does, allocates under a lock of its own that we
 * would then want. So we use libc's clock, unless the program itself defines one, which we take to
 * be deliberate. */
static void choose_clock(void) {
    size_t count;
    const struct image *images = image_permanent_list(&count);
    const struct image *libc = exports_libc();
    void *address = libc && !exports_find_in(images, "clock_gettime")
                        ? exports_find_in(libc, "clock_gettime")
                        : NULL;
    if (address) {
        memcpy(&clock_source, &address, sizeof address);
        clock_is_real = true;
    }
}

/* glibc's is in libc or in libpthread, and in either case beside this function. */
static bool is_glibc_thrd(const struct next_functions *next) {
    const struct image *image = image_find_permanent((uintptr_t)next->thrd_create);
    return image && exports_find_in(image, "__pthread_key_create");
}

void next_resolve_signals(struct next_functions *next) {
    look_up(next, SIGNAL_ENTRIES, COUNT_OF(SIGNAL_ENTRIES));
}

void next_resolve_threads(struct next_functions *next) {
    look_up(next, THREAD_ENTRIES, COUNT_OF(THREAD_ENTRIES));
}

void next_resolve(struct next_functions *next) {
    next_resolve_signals(next);
    next_resolve_threads(next);
    look_up(next, OTHER_ENTRIES, COUNT_OF(OTHER_ENTRIES));
    copy_strings_with_libc(next);
    next->has_glibc_thrd = is_glibc_thrd(next);
    choose_clock();
}

static void redirect(const struct next_functions *next, const struct entry *entries, size_t count,
                     struct dynamic_editor *editor) {
    const struct image *ours = image_find_ours();
    for (const struct entry *entry = entries; ours && entry < entries + count; entry++) {
        uintptr_t target;
        memcpy(&target, (const char *)next + entry->offset, sizeof target);
        const struct image *image = entry->redirected ? image_find_permanent(target) : NULL;
        if (!image) {
            continue;
        }
        struct dynamic_tables tables = dynamic_read(image);
        const Elf64_Sym *symbol = exports_find_symbol(&tables, entry->name);
        uintptr_t wrapper = symbol ? (uintptr_t)exports_find_in(ours, entry->name) : 0;
        if (wrapper && image->bias + symbol->st_value == target) {
            /* The loader adds the bias again, and the sum wraps round if need be. */
            dynamic_set_symbol(editor, image, symbol, wrapper - image->bias);
        }
    }
}

void next_redirect_symbols(const struct next_functions *next) {
    /* A call through a handle would pass for one that the other malloc has handed on to us. */
    if (exports_find_ahead("malloc").address) {
        return;
    }
    struct dynamic_editor editor = {0};
    redirect(next, SIGNAL_ENTRIES, COUNT_OF(SIGNAL_ENTRIES), &editor);
    redirect(next, OTHER_ENTRIES, COUNT_OF(OTHER_ENTRIES), &editor);
    dynamic_finish(&editor);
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
