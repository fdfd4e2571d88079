/* A library whose constructor runs before heapprof's. FIRST says what the process's first
 * allocation comes from. */
#include "site.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void *early_blocks[3];
void *early_plugin;
pthread_mutex_t early_fork_lock = PTHREAD_MUTEX_INITIALIZER;
volatile int early_fork_waits;
volatile sig_atomic_t early_handler_calls;
static void *until_destructor;

MALLOC_SITE(in_constructor)
MALLOC_SITE(in_fork_handler)
MALLOC_SITE(freed_by_destructor)

static void allocate_around_fork(void) {
    free(in_fork_handler(CERTAIN));
}

static void lock_for_fork(void) {
    early_fork_waits = 1;
    pthread_mutex_lock(&early_fork_lock);
}

static void unlock_after_fork(void) {
    pthread_mutex_unlock(&early_fork_lock);
}

static void count_signal(int signal) {
    early_handler_calls += signal > 0;
}

static void nothing(void) {
}

static int starts_with(const char *name) {
    const char *first = getenv("FIRST");
    return first && strcmp(first, name) == 0;
}

__attribute__((constructor)) static void start(void) {
    pthread_attr_t attributes;
    if (starts_with("dlsym") && (dlsym(RTLD_DEFAULT, "no_such_name") || !dlerror())) {
        abort();
    } else if (starts_with("localtime")) {
        localtime(&(time_t){0});
    } else if (starts_with("getattr")) {
        pthread_getattr_np(pthread_self(), &attributes);
    } else if (starts_with("setenv")) {
        setenv("EARLY", "1", 1);
    } else if (starts_with("dlopen")) {
        early_plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    } else if (starts_with("signal")) {
        signal(SIGUSR2, count_signal);
    }
    /* These are enough to make libc allocate for their lists, which it does under a lock. */
    for (int i = 0; i < 100; i++) {
        if (starts_with("atexit")) {
            atexit(nothing);
        } else if (starts_with("atfork")) {
            pthread_atfork(nothing, nothing, nothing);
        }
    }
    if (starts_with("fork_lock")) {
        pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
    }
    if (starts_with("fork_handlers")) {
        pthread_atfork(allocate_around_fork, allocate_around_fork, allocate_around_fork);
    }
    for (int i = 0; i < 3; i++) {
        early_blocks[i] = memset(in_constructor(CERTAIN), 'a' + i, 100);
    }
    until_destructor = freed_by_destructor(CERTAIN);
}

__attribute__((destructor)) static void finish(void) {
    free(until_destructor);
}
