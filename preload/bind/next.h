/* The functions that the program would have called without us. */
#ifndef HEAPPROF_BIND_NEXT_H
#define HEAPPROF_BIND_NEXT_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>

/* Until next_resolve has run, the allocating ones fail. Only the lookup itself can see that, since
 * a thread's first allocation takes the slow path, which starts the library. */
struct next_functions {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void (*exit)(int status);
    int (*execve)(const char *path, char *const arguments[], char *const environment[]);
    int (*execvpe)(const char *name, char *const arguments[], char *const environment[]);
    int (*fexecve)(int descriptor, char *const arguments[], char *const environment[]);
    int (*execv)(const char *path, char *const arguments[]);
    int (*execvp)(const char *name, char *const arguments[]);
    int (*pipe2)(int descriptors[2], int flags);
    int (*mincore)(void *start, size_t size, unsigned char *pages);
};

extern HIDDEN struct next_functions next;

void next_resolve(void);

/* Runs libunwind's start-up where it leaves no trace in the host. Its one block, which it never
 * frees, stays out of the heap. The pipe that it opens and the mincore that it tries, both for a
 * mode that we do not use, fail: systemd's usual filter kills a process for mincore. */
bool next_run_sheltered(bool (*start)(void));

#endif
