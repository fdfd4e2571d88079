/* Reaching the allocator other than by the loader's usual search. */
#include "scenario.h"

#include <malloc.h>

static void *library;

#define FROM_LIBRARY(name) ((__typeof__(&(name)))dlsym(library, #name))
#define KEEP_ONE_OF_TWO(name, call)                                                                \
    SITE void by_##name(size_t size) {                                                             \
        void *block;                                                                               \
        CHECK((block = (call)) != NULL);                                                           \
        free(block);                                                                               \
        CHECK((block = (call)) != NULL);                                                           \
    }

KEEP_ONE_OF_TWO(malloc, FROM_LIBRARY(malloc)(size))
KEEP_ONE_OF_TWO(calloc, FROM_LIBRARY(calloc)(1, size))
KEEP_ONE_OF_TWO(realloc, FROM_LIBRARY(realloc)(NULL, size))
KEEP_ONE_OF_TWO(posix_memalign, FROM_LIBRARY(posix_memalign)(&block, 64, size) ? NULL : block)
KEEP_ONE_OF_TWO(aligned_alloc, FROM_LIBRARY(aligned_alloc)(64, size))
KEEP_ONE_OF_TWO(memalign, FROM_LIBRARY(memalign)(64, size))
KEEP_ONE_OF_TWO(valloc, FROM_LIBRARY(valloc)(size))
MALLOC_SITE(freed_through_handle)

/* Takes a library and a size. */
SCENARIO(through_a_handle) {
    CHECK((library = dlopen(arguments[0], RTLD_NOW)) != NULL);
    size_t size = (size_t)number_argument(1);
    void (*const sites[])(size_t) = {by_malloc,        by_calloc,   by_realloc, by_posix_memalign,
                                     by_aligned_alloc, by_memalign, by_valloc};
    for (long round = 0; round < rounds_asked_for(); round++) {
        for (size_t i = 0; i < sizeof sites / sizeof *sites; i++) {
            sites[i](size);
        }
        FROM_LIBRARY(free)(freed_through_handle(size));
    }
    FROM_LIBRARY(_exit)(0);
}

/* Under another allocator, libc's own functions still belong together. */
SCENARIO(use_libc_beside_another_allocator) {
    CHECK((library = dlopen("libc.so.6", RTLD_NOW)) != NULL);
    size_t before = mallinfo2().uordblks;
    void *block = FROM_LIBRARY(malloc)(5000);
    printf("%zu %d\n", FROM_LIBRARY(malloc_usable_size)(block), mallinfo2().uordblks > before);
    FROM_LIBRARY(free)(block);
}

SITE char *copier(const char *text) {
    return strdup(text);
}

SITE char *partial_copier(const char *text, size_t limit) {
    return strndup(text, limit);
}

SCENARIO(copy_strings) {
    size_t size = (size_t)number_argument(0);
    char *text = memset(calloc(1, size), 'x', size - 1);
    for (long round = 0; round < rounds_asked_for(); round++) {
        free(copier(text));
        free(partial_copier(text, size));
        CHECK(strcmp(copier(text), text) == 0 && strcmp(partial_copier(text, size), text) == 0);
    }
}

/* Takes a library and dlopen's flags. Prints the next descriptor and the signal's disposition. */
SCENARIO(load_late) {
    CHECK((library = dlopen(arguments[0], (int)number_argument(1))) != NULL);
    free(FROM_LIBRARY(malloc)(100));
    FROM_LIBRARY(free)(malloc(100));
    free(FROM_LIBRARY(strdup)("text"));
    struct sigaction action;
    CHECK(FROM_LIBRARY(sigaction)(SIGUSR2, NULL, &action) == 0);
    printf("descriptor %d, default %d, active %d\n", dup(0), action.sa_handler == SIG_DFL,
           ((int (*)(void))dlsym(library, "heapprof_active"))());
    CHECK(dlclose(library) == 0);
}
