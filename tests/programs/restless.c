/* A program that is never idle, and checks its own results. It answers each line of input with
 * "ready" once every kind of its work has moved on. The arguments are a number of further threads,
 * and a plugin. */
#include "scenario.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>

enum work { COMPUTING, HANDLING, LOADING, FORKING, WORK_KINDS };

static _Atomic unsigned long progress[WORK_KINDS];
static _Atomic int is_over;

/* A stop often finds a thread here, with a function of the allocator's half begun under it. */
static void on_timer(int number) {
    (void)number;
    for (volatile int i = 0; i < 20000; i++) {
    }
    progress[HANDLING]++;
}

typedef double vector __attribute__((vector_size(32)));

/* All the while, its sums are in vector registers, and errno and dlerror have something to say. */
__attribute__((target_clones("avx2", "default"))) static double compute(void) {
    vector sums = {1, 2, 3, 4};
    CHECK(!dlsym(RTLD_DEFAULT, "no such symbol"));
    errno = EDOM;
    for (int i = 0; i < 20000; i++) {
        sums = sums * 0.999 + (double)i;
    }
    CHECK(*(volatile int *)&errno == EDOM && dlerror());
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static unsigned long shuffle_blocks(void) {
    unsigned char *blocks[64] = {0};
    unsigned long state = 1;
    unsigned long sum = 0;
    for (int i = 0; i < 3000; i++) {
        unsigned char **block = &blocks[next_random(&state) % 64];
        size_t size = 1 + next_random(&state) % (i % 8 ? 100 : 5000);
        sum = sum * 31 + (*block ? **block : 0);
        if (i % 4 != 0) {
            free(*block);
        }
        *block = i % 4 == 0    ? realloc(*block, size)
                 : i % 4 == 1  ? calloc(size, 1)
                 : i % 16 == 2 ? aligned_alloc(64, size)
                               : malloc(size);
        **block = (unsigned char)i;
    }
    for (int i = 0; i < 64; i++) {
        free(blocks[i]);
    }
    void *mapping = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED && munmap(mapping, 8192) == 0);
    return sum;
}

static double expected_sum;
static unsigned long expected_checksum;

static void load_plugin(void) {
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    CHECK(plugin);
    free(((void *(*)(size_t))dlsym(plugin, "plugin_allocate"))(MIB));
    CHECK(dlclose(plugin) == 0);
    progress[LOADING]++;
}

static void fork_child(void) {
    pid_t child = fork();
    if (child == 0) {
        _exit(shuffle_blocks() != expected_checksum);
    }
    expect_success(child);
    progress[FORKING]++;
}

static void take_turn(unsigned turn) {
    CHECK(compute() == expected_sum && shuffle_blocks() == expected_checksum);
    progress[COMPUTING]++;
    if (turn % 4 == 0) {
        load_plugin();
    }
    if (turn % 16 == 0) {
        fork_child();
    }
}

static void *work(void *unused) {
    for (unsigned turn = 0; !is_over; turn++) {
        take_turn(turn);
    }
    return unused;
}

static uint64_t blocked_signals(void) {
    uint64_t mask = 0;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask) == 0);
    return mask;
}

static void work_until_all_has_moved_on(void) {
    for (int kind = 0; kind < WORK_KINDS; kind++) {
        unsigned long before = progress[kind];
        while (progress[kind] == before) {
            take_turn(0);
        }
    }
}

SCENARIO(run) {
    expected_sum = compute();
    expected_checksum = shuffle_blocks();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    sigprocmask(SIG_BLOCK, &one, NULL);
    uint64_t mask = blocked_signals();
    pthread_t threads[16] = {0};
    for (int i = 0; i < number_argument(0); i++) {
        threads[i] = start_thread(work, NULL);
    }
    char byte;
    do {
        work_until_all_has_moved_on();
        say("ready");
        for (unsigned turn = 0; poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0; turn++) {
            take_turn(turn);
        }
        CHECK(blocked_signals() == mask);
    } while (read(STDIN_FILENO, &byte, 1) > 0);
    is_over = 1;
    for (int i = 0; i < number_argument(0); i++) {
        join_thread(threads[i]);
    }
}
