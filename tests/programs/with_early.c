/* Linked to early.c. */
#include "many_sites.h"
#include "scenario.h"

#include <signal.h>
#include <stdatomic.h>

extern void *early_blocks[3];
extern volatile sig_atomic_t early_handler_calls;

MALLOC_SITE(before_libc)

/* This runs even before libc has set `environ`. */
static void preinitialise(int count, char **words) {
    if (count > 2 && strcmp(words[2], "preinit") == 0) {
        before_libc(CERTAIN);
    }
}
__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(int, char **) = preinitialise;

SITE char *resized(void *block) {
    return realloc(block, 2 * CERTAIN);
}

SCENARIO(use_early_blocks) {
    free(early_blocks[0]);
    printf("%.100s\n", resized(early_blocks[1]));
}

SCENARIO(raise_usr2) {
    raise(SIGUSR2);
    printf("%d\n", early_handler_calls);
}

static atomic_bool stopping;
static atomic_uint forks;

/* Keeps learning new call sites for as long as the forks go on. */
static void *allocate_until_stopped(void *index) {
    for (unsigned i = 0; !stopping; i++) {
        free(allocate_at(4 * forks + 2 * (unsigned)(long)index + i % 2, 600 * KIB));
        usleep(i % 64 ? 0 : 1000);
    }
    return NULL;
}

static void *dump_until_stopped(void *unused) {
    while (!stopping) {
        dump_to("parent.pb.gz");
        usleep(20000);
    }
    return unused;
}

MALLOC_SITE(only_in_children)

SCENARIO(fork_often) {
    pthread_t threads[] = {start_thread(allocate_until_stopped, (void *)0),
                           start_thread(allocate_until_stopped, (void *)1),
                           start_thread(dump_until_stopped, NULL)};
    for (forks = 0; forks < 1000; forks++) {
        pid_t child = fork();
        if (child == 0) {
            char name[32];
            snprintf(name, sizeof name, "child.%u.pb.gz", forks);
            only_in_children(CERTAIN);
            dump_to(name);
            exit(0);
        }
        expect_success(child);
    }
    stopping = 1;
    for (int i = 0; i < 3; i++) {
        join_thread(threads[i]);
    }
}

extern pthread_mutex_t early_fork_lock;
extern volatile int early_fork_waits;

static void *allocate_under_fork_lock(void *unused) {
    pthread_mutex_lock(&early_fork_lock);
    forks = 1;
    while (!early_fork_waits) {
    }
    /* A wait for each of these would add up to far more than the test's time limit. */
    for (unsigned i = 0; i < SITE_COUNT; i++) {
        free(allocate_at(i, CERTAIN));
    }
    pthread_mutex_unlock(&early_fork_lock);
    return unused;
}

SCENARIO(fork_waits_for_allocating_thread) {
    pthread_t thread = start_thread(allocate_under_fork_lock, NULL);
    while (!forks) {
    }
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    expect_success(child);
    join_thread(thread);
}

SCENARIO(bare_fork) {
    pid_t child = fork_without_handlers();
    if (child == 0) {
        free(early_blocks[0]);
        only_in_children(CERTAIN);
        dump_to("child.pb.gz");
        _exit(0);
    }
    expect_success(child);
}

static void *allocate_for_ever(void *index) {
    for (unsigned i = 0;; i++) {
        free(allocate_at(i, 600 * KIB));
        forks = 1;
    }
    return index;
}

SCENARIO(exit_under_a_busy_thread) {
    pthread_detach(start_thread(allocate_for_ever, NULL));
    while (!forks) {
    }
}
