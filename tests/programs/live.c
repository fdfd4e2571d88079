/* Processes that are read from outside, alive or dead. */
#include "many_sites.h"
#include "scenario.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

MALLOC_SITE(held)
MALLOC_SITE(counted)
MALLOC_SITE(in_child)

enum { WORKERS = 4, RING = 3000 };

/* Each worker counts its finished mallocs and frees in the file `tally`, which outlives a kill. */
static _Atomic long (*tally)[8];

static void *allocate_and_count(void *index) {
    _Atomic long *own = tally[(long)index];
    void *ring[RING] = {0};
    for (unsigned i = 0;; i++) {
        if (ring[i % RING]) {
            free(ring[i % RING]);
            own[1]++;
        }
        ring[i % RING] = counted(100);
        own[0]++;
        free(allocate_at(i / 4 * WORKERS + (unsigned)(long)index, 10));
    }
    return NULL;
}

SCENARIO(until_killed) {
    int file = open("tally", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(file, 4096) == 0);
    tally = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    held(CERTAIN);
    say("ready");
    run_threads(WORKERS, allocate_and_count);
}

/* Holds a block more for each line of input, with every signal blocked. */
SCENARIO(deaf) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    do {
        held(CERTAIN);
    } while (pause_for_test());
}

SCENARIO(without_samples) {
    pause_for_test();
}

/* Needs more than a ledger's first extents. */
SCENARIO(sprawl) {
    for (unsigned i = 0; i < SITE_COUNT; i++) {
        allocate_at(i, CERTAIN);
    }
    pause_for_test();
}

/* Takes whether the child is made without fork handlers. Both are killed. */
SCENARIO(fork_and_die) {
    void *inherited = held(CERTAIN);
    pid_t child = number_argument(0) ? fork_without_handlers() : fork();
    if (child == 0) {
        free(inherited);
        in_child(2 * CERTAIN);
    } else {
        waitpid(child, NULL, 0);
    }
    raise(SIGKILL);
}

/* For each line of input, ends its worker and starts another, whose pid it prints. */
SCENARIO(supervise) {
    held(CERTAIN);
    for (int line = 1; line;) {
        pid_t worker = fork();
        if (worker == 0) {
            in_child(2 * CERTAIN);
            /* dprintf would allocate a buffer, which would sometimes be sampled and spoil the
             * totals. */
            char pid[16];
            snprintf(pid, sizeof pid, "%d", getpid());
            say(pid);
            pause();
        }
        line = read(STDIN_FILENO, &line, 1) == 1;
        kill(worker, SIGKILL);
        waitpid(worker, NULL, 0);
    }
}

static void print_signal(int signal) {
#if __GLIBC_PREREQ(2, 32)
    say(sigabbrev_np(signal));
#else
    extern const char *const sys_sigabbrev[];
    say(sys_sigabbrev[signal]);
#endif
}

SCENARIO(print_signals) {
    held(CERTAIN);
    for (int number = 1; number < 32; number++) {
        signal(number, number == SIGWINCH || number == SIGCONT ? SIG_DFL : print_signal);
    }
    while (pause_for_test()) {
    }
}

/* Leaks until its input ends. */
SCENARIO(leak_steadily) {
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    say("ready");
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0; usleep(2000)) {
        counted(MIB);
    }
}
