/* The functions that the program would have called without us. */
#ifndef HEAPPROF_BIND_NEXT_H
#define HEAPPROF_BIND_NEXT_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <threads.h>

typedef void *mmap_function(void *hint, size_t size, int protection, int flags, int descriptor,
                            long offset);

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
    char *(*strdup)(const char *text);
    char *(*strndup)(const char *text, size_t limit);
    int (*sigaction)(int signal, const struct sigaction *action, struct sigaction *old);
    sighandler_t (*signal)(int signal, sighandler_t handler);
    sighandler_t (*bsd_signal)(int signal, sighandler_t handler);
    sighandler_t (*sysv_signal)(int signal, sighandler_t handler);
    sighandler_t (*sigset)(int signal, sighandler_t handler);
    void (*exit)(int status);
    int (*execve)(const char *path, char *const arguments[], char *const environment[]);
    int (*execvpe)(const char *name, char *const arguments[], char *const environment[]);
    int (*fexecve)(int descriptor, char *const arguments[], char *const environment[]);
    int (*execv)(const char *path, char *const arguments[]);
    int (*execvp)(const char *name, char *const arguments[]);
    mmap_function *mmap, *mmap64;
    int (*munmap)(void *memory, size_t size);
    void *(*mremap)(void *old, size_t old_size, size_t size, int flags, ...);
    int (*mprotect)(void *memory, size_t size, int protection);
    int (*pkey_mprotect)(void *memory, size_t size, int protection, int key);
    void *(*sbrk)(ptrdiff_t change);
    int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument);
    int (*pthread_detach)(pthread_t thread);
    int (*pthread_join)(pthread_t thread, void **result);
    int (*pthread_tryjoin_np)(pthread_t thread, void **result);
    int (*pthread_timedjoin_np)(pthread_t thread, void **result, const struct timespec *deadline);
    int (*pthread_clockjoin_np)(pthread_t thread, void **result, clockid_t clock,
                                const struct timespec *deadline);
    int (*thrd_create)(thrd_t *thread, thrd_start_t routine, void *argument);
    int (*thrd_detach)(thrd_t thread);
    int (*thrd_join)(thrd_t thread, int *result);
    /* A library may have its own functions of those names, with other ids and results. */
    bool has_glibc_thrd;
    int (*pthread_setname_np)(pthread_t thread, const char *name);
    int (*prctl)(int option, ...);
    int (*pipe2)(int descriptors[2], int flags);
    int (*mincore)(void *start, size_t size, unsigned char *pages);
};

/* Returns whether the loader searches libc before us, as it does after a dlopen of our library.
 * No call then reaches our wrappers, except through our own handle. */
bool next_libc_comes_first(void);

/* Looks each function up in the libraries behind ours, or takes the one that the program uses if
 * libc comes first. One that is not found keeps its old value. */
void next_resolve(struct next_functions *next);
/* Does so only for the functions that set a signal's disposition. It needs no image_start. */
void next_resolve_signals(struct next_functions *next);
/* Nor does this, which is for the functions of threads. */
void next_resolve_threads(struct next_functions *next);

/* A look-up through a library's handle, as ctypes does, or from a library that was loaded with
 * RTLD_DEEPBIND, passes over preloaded libraries. So where a library's symbol names the very
 * function that we forward to, this points it at our wrapper. Other symbols are left alone, so
 * that every call still ends in the function that it would reach without us. */
void next_redirect_symbols(const struct next_functions *next);

/* Changes the table so that libunwind's start-up leaves no trace in the host. Its one block, which
 * it never frees, then stays out of the heap. The pipe that it opens and the mincore that it tries
 * both fail: they serve a mode that we do not use, and systemd's usual filter kills a process for
 * mincore. The caller restores the table afterwards. */
void next_isolate(struct next_functions *next);

#endif
