/* Stops one thread after every single instruction of a sample and of its free. Each time, it forks,
 * or another thread has to finish a sample, a free and a reading of the ledger before the first
 * goes on. */
#include "fake_clock.h"
#include "scenario.h"

#include <semaphore.h>
#include <signal.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100

static sem_t stopped, finished;
static volatile sig_atomic_t stepping;
static long stops;

static void on_trap(int signal, siginfo_t *details, void *context) {
    (void)signal, (void)details;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    sem_post(&stopped);
    sem_wait(&finished);
}

/* The allocator has locks of its own, so these are pool blocks. Each depth is a new stack. */
SITE void sample(const char *block, int depth) {
    if (depth > 0) {
        sample(block, depth - 1);
    } else {
        heapprof_track(block, 100);
        heapprof_untrack(block);
    }
}

/* The first rounds teach the unwinder these frames. */
static void *write_alongside(void *block) {
    for (;; stops++) {
        sem_wait(&stopped);
        sample(block, (int)(stops % 8));
        heapprof_stats_t stats = current_stats();
        CHECK(stats.inuse_objects < 100 && stats.inuse_space < MIB);
        if (stops % 16 == 0) {
            dump_to("meanwhile.pb.gz");
        }
        sem_post(&finished);
    }
    return NULL;
}

SCENARIO(step_through) {
    static char blocks[2];
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    start_thread(write_alongside, &blocks[1]);
    for (volatile int depth = 2; depth < 5; depth++) {
        stepping = depth > 2;
        raise(SIGTRAP);
        sample(&blocks[0], depth);
        stepping = 0;
    }
    raise(SIGTRAP);
    printf("%ld\n", stops);
}

static volatile sig_atomic_t is_child;

static void fork_on_trap(int signal, siginfo_t *details, void *context) {
    (void)signal, (void)details;
    pid_t child = fork();
    is_child = child == 0;
    if (is_child) {
        alarm(5);
    } else {
        expect_success(child);
        stops++;
    }
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = stepping && !is_child ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

/* Each child finishes the sample in a ledger that has been wiped under it. */
SCENARIO(fork_at_each_step) {
    static char block;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = fork_on_trap, .sa_flags = SA_SIGINFO},
              NULL);
    for (volatile int depth = 2; depth < 4 && !is_child; depth++) {
        stepping = depth > 2;
        raise(SIGTRAP);
        sample(&block, depth);
        stepping = 0;
    }
    if (is_child) {
        syscall(SYS_exit_group, 0);
    }
    printf("%ld\n", stops);
}
