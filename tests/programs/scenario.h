/* A test program is a set of scenarios, and its first argument picks one. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "site.h"

#include <heapprof.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(99)))

struct scenario {
    const char *name;
    void (*run)(void);
    struct scenario *next;
};

static struct scenario *scenarios;
/* These are the words that follow the scenario's name. */
static char **arguments;

#define SCENARIO(name)                                                                             \
    SITE void name(void);                                                                          \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        static struct scenario scenario = {#name, name, NULL};                                     \
        scenario.next = scenarios;                                                                 \
        scenarios = &scenario;                                                                     \
    }                                                                                              \
    void name(void)

static inline long number_argument(int index) {
    return strtol(arguments[index], NULL, 0);
}

/* A scenario that counts repeats itself this often, so that small blocks get sampled. */
static inline long rounds_asked_for(void) {
    const char *text = getenv("ROUNDS");
    return text ? strtol(text, NULL, 0) : 1;
}

/* Prints a line without stdio, which allocates. */
static inline void say(const char *line) {
    CHECK(write(STDOUT_FILENO, line, strlen(line)) >= 0 && write(STDOUT_FILENO, "\n", 1) == 1);
}

/* Says "ready" and waits for a line. Returns false once the input has ended. */
static inline int pause_for_test(void) {
    char byte;
    say("ready");
    ssize_t count = read(STDIN_FILENO, &byte, 1);
    CHECK(count >= 0);
    return count > 0;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

/* Each thread gets its index as its argument. */
static inline void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[64];
    for (long i = 0; i < count; i++) {
        threads[i] = start_thread(body, (void *)i);
    }
    for (int i = 0; i < count; i++) {
        join_thread(threads[i]);
    }
}

static inline pid_t fork_without_handlers(void) {
#if __GLIBC_PREREQ(2, 34)
    return _Fork();
#else
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
#endif
}

static inline void expect_success(pid_t child) {
    int status = -1;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

static inline void dump_to(const char *path) {
    CHECK(heapprof_dump(path) == (heapprof_active() ? 0 : -ENOSYS));
}

static inline heapprof_stats_t current_stats(void) {
    heapprof_stats_t stats;
    heapprof_stats(&stats, sizeof stats);
    return stats;
}

static inline unsigned next_random(unsigned long *state) {
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (unsigned)(*state >> 33);
}

int main(int count, char **words) { /* NOLINT(misc-definitions-in-headers): one file a program */
    CHECK(count > 1);
    arguments = words + 2;
    const struct scenario *scenario = scenarios;
    while (scenario && strcmp(scenario->name, words[1]) != 0) {
        scenario = scenario->next;
    }
    CHECK(scenario);
    /* A test attaches at the first pause, and reads the profile at the second. */
    int pauses = getenv("PAUSE_AROUND") && pause_for_test();
    scenario->run();
    (void)(pauses && pause_for_test());
    return 0;
}

#endif
