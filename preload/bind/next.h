/* The functions that the program would have called without us. */
#ifndef HEAPPROF_BIND_NEXT_H
#define HEAPPROF_BIND_NEXT_H

#include <stddef.h>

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
    void *(*mmap)(void *hint, size_t size, int protection, int flags, int descriptor, long offset);
    int (*munmap)(void *memory, size_t size);
    void *(*sbrk)(ptrdiff_t change);
    int (*pipe2)(int descriptors[2], int flags);
    int (*mincore)(void *start, size_t size, unsigned char *pages);
};

/* Looks each function up in the libraries behind ours. One that is not found keeps its old value.
 */
void next_resolve(struct next_functions *next);

/* Changes the table so that libunwind's start-up leaves no trace in the host. Its one block, which
 * it never frees, then stays out of the heap. The pipe that it opens and the mincore that it tries
 * both fail: they serve a mode that we do not use, and systemd's usual filter kills a process for
 * mincore. The caller restores the table afterwards. */
void next_isolate(struct next_functions *next);

#endif
