/* Signals, cancellation and the ways that threads live and end. */
#include "many_sites.h"
#include "scenario.h"

#include <execinfo.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <time.h>

MALLOC_SITE(held)
MALLOC_SITE(in_handler)

static atomic_bool stopping;
static volatile sig_atomic_t handled;
static int idle_pipe[2];

static void survive_usr2_unprofiled(void) {
    if (!heapprof_active()) {
        signal(SIGUSR2, SIG_IGN);
    }
}

static void *allocate_until_stopped(void *unused) {
    for (unsigned i = 0; !stopping; i++) {
        free(allocate_at(i % 64, 5000));
    }
    return unused;
}

static void *read_one_byte(void *unused) {
    char byte;
    CHECK(read(idle_pipe[0], &byte, 1) == 1);
    return unused;
}

/* The last signal comes while other threads are dumping, and after the last block. */
SCENARIO(signal_storm) {
    survive_usr2_unprofiled();
    CHECK(pipe(idle_pipe) == 0);
    pthread_t threads[] = {start_thread(allocate_until_stopped, NULL),
                           start_thread(allocate_until_stopped, NULL),
                           start_thread(read_one_byte, NULL)};
    for (int i = 0; i < 600; i++) {
        if (i % 100 == 99) {
            held(CERTAIN);
        }
        pthread_kill(threads[i % 3], SIGUSR2);
        usleep(i % 7 * 100);
    }
    stopping = 1;
    CHECK(write(idle_pipe[1], "", 1) == 1);
    for (int i = 0; i < 3; i++) {
        join_thread(threads[i]);
    }
}

static void count_signal(int signal) {
    handled += signal > 0;
}

SCENARIO(own_handler) {
    held(CERTAIN);
    signal(SIGUSR2, count_signal);
    raise(SIGUSR2);
    printf("%d\n", handled);
}

SCENARIO(new_user_namespace) {
    held(CERTAIN);
    dump_to(NULL);
    printf("%d\n", unshare(CLONE_NEWUSER));
}

static void *outlive_main(void *main_thread) {
    join_thread(*(pthread_t *)main_thread);
    held(CERTAIN);
    say("last thread ends");
    return NULL;
}

SCENARIO(main_leaves_first) {
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

SCENARIO(wait_for_signals) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    kill(getpid(), SIGUSR2);
    kill(getpid(), SIGPIPE);
    held(CERTAIN);
    dump_to("meanwhile.pb.gz");
    for (int i = 0, signal; i < 2; i++) {
        CHECK(sigwait(&all, &signal) == 0);
        printf("%d\n", signal);
    }
}

static void *allocate_with_cancel_pending(void *unused) {
    pthread_cancel(pthread_self());
    free(held(CERTAIN));
    held(CERTAIN);
    dump_to("meanwhile.pb.gz");
    handled = 1;
    pthread_testcancel();
    return unused;
}

SCENARIO(cancel_is_deferred) {
    CHECK(join_thread(start_thread(allocate_with_cancel_pending, NULL)) == PTHREAD_CANCELED);
    CHECK(handled);
}

/* A thread in read can be cancelled at any instruction, those of a signal handler included. */
/* Unlike sigaction, this shows the library's handler. */
int real_sigaction(int signal, const struct sigaction *action,
                   struct sigaction *old) __asm__("__sigaction");

SCENARIO(cancel_during_dump) {
    survive_usr2_unprofiled();
    CHECK(pipe(idle_pipe) == 0);
    for (int i = 0; i < 40; i++) {
        pthread_t thread = start_thread(read_one_byte, NULL);
        usleep(1000);
        pthread_kill(thread, SIGUSR2);
        usleep(i * 20);
        pthread_cancel(thread);
        CHECK(join_thread(thread) == PTHREAD_CANCELED);
    }
    /* Only glibc 2.41 and later hang above if the handler lets their signal in. */
    struct sigaction action;
    real_sigaction(SIGUSR2, NULL, &action);
    CHECK(!heapprof_active() || action.sa_mask.__val[0] >> (__SIGRTMIN - 1) & 1);
    held(CERTAIN);
    raise(SIGUSR2);
}

static void allocate_and_unwind(int signal) {
    void *frames[64];
    CHECK(backtrace(frames, 64) > 2);
    free(in_handler(CERTAIN));
    handled += signal > 0;
}

SITE void interrupted(const void *block) {
    heapprof_track(block, CERTAIN);
    heapprof_untrack(block);
}

/* The interrupted code stays out of glibc's malloc, which no handler may re-enter. Writes how
 * often each side ran to the file `counts`. */
SCENARIO(handler_allocates_and_unwinds) {
    allocate_and_unwind(0);
    signal(SIGALRM, allocate_and_unwind);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    long rounds = 0;
    for (; handled < 3000; rounds++) {
        interrupted(&rounds);
        if (rounds % 100000 == 0) {
            dump_to("meanwhile.pb.gz");
        }
    }
    signal(SIGALRM, SIG_IGN);
    FILE *counts = fopen("counts", "w");
    fprintf(counts, "%ld %d", rounds, handled + 1);
    fclose(counts);
}

static void *inspect_self(void *unused) {
    pthread_attr_t attributes;
    struct tm calendar;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(localtime_r(&(time_t){0}, &calendar));
    held(CERTAIN);
    return unused;
}

SCENARIO(threads_start_inside_libc_locks) {
    run_threads(8, inspect_self);
}

static pthread_key_t key;

SITE void in_key_destructor(void *block) {
    free(block);
    free(malloc(300 * KIB));
}

static void *set_key(void *unused) {
    pthread_setspecific(key, held(100));
    return unused;
}

SCENARIO(many_short_threads) {
    pthread_key_create(&key, in_key_destructor);
    for (int i = 0; i < 25000 / 4; i++) {
        run_threads(4, set_key);
    }
    /* Threads run singly, since memory grows with the most samples that are in progress at once. */
    uint64_t early = current_stats().profiler_bytes;
    for (int i = 0; i < 25000; i++) {
        run_threads(1, set_key);
    }
    CHECK(current_stats().profiler_bytes <= early + 32 * KIB);
}

static volatile sig_atomic_t is_child;

static void ring_soon(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200 + handled % 89}}, NULL);
}

/* The child makes a ledger of its own, and goes back to whatever was interrupted. */
static void fork_and_return(int signal) {
    (void)signal;
    pid_t child = fork();
    if (child == 0) {
        is_child = 1;
        if (handled % 2) {
            heapprof_track(idle_pipe, CERTAIN);
        }
        return;
    }
    expect_success(child);
    if (++handled < 600) {
        ring_soon();
    }
}

SCENARIO(handler_forks) {
    for (unsigned i = 0; i < 300; i++) {
        free(allocate_at(i, CERTAIN));
    }
    void *block = held(CERTAIN);
    signal(SIGALRM, fork_and_return);
    ring_soon();
    while (handled < 600 && !is_child) {
        if (strcmp(arguments[0], "stats") == 0) {
            heapprof_stats(&(heapprof_stats_t){0}, sizeof(heapprof_stats_t));
        } else if (strcmp(arguments[0], "realloc") == 0) {
            block = realloc(block, 100);
        } else {
            free(block);
            block = held(100);
        }
    }
}
