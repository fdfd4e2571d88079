/* The program's own mappings, made in easy and in awkward circumstances. */
#include "mapping_site.h"
#include "scenario.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/time.h>

/* Every page size divides this. */
#define UNIT (64 * KIB)

MAPPING_SITE(kept)
MAPPING_SITE(passing)
MAPPING_SITE(reserved)
MAPPING_SITE(sparse)
MAPPING_SITE(in_pause)
MAPPING_SITE(in_handler)
MAPPING_SITE(in_child)
MALLOC_SITE(held)

static void map_and_unmap(void) {
    char *memory = passing(NULL, 2 * UNIT, USABLE, 0);
    CHECK(memory != MAP_FAILED && munmap(memory, UNIT) == 0 && munmap(memory + UNIT, UNIT) == 0);
}

SCENARIO(beside_the_heap) {
    free(held(CERTAIN));
    kept(NULL, 100 * MIB, USABLE, 0);
    map_and_unmap();
    held(CERTAIN);
}

SCENARIO(reservations) {
    char *space = reserved(NULL, 4096 * MIB, PROT_NONE, MAP_NORESERVE);
    CHECK(mprotect(space + MIB, 3 * MIB, USABLE) == 0 && mprotect(space, 2 * MIB, PROT_NONE) == 0);
    CHECK(mprotect(sparse(NULL, 256 * MIB, USABLE, MAP_NORESERVE), 256 * MIB, PROT_READ) == 0);
    kept(NULL, 255 * MIB, USABLE, MAP_NORESERVE);
}

SCENARIO(paused) {
    char *memory = kept(NULL, 8 * UNIT, USABLE, 0);
    heapprof_set_rate(0);
    CHECK(munmap(memory, UNIT) == 0);
    in_pause(memory + 2 * UNIT, 2 * UNIT, USABLE, MAP_FIXED);
    char *unseen = in_pause(NULL, 4 * UNIT, USABLE, 0);
    heapprof_set_rate(1);
    CHECK(munmap(unseen, UNIT) == 0);
    kept(NULL, 16 * UNIT, USABLE, 0);
}

/* `kept` gains a unit in each step. `passing` has all its units at first, and loses one in each. */
SCENARIO(over_time) {
    enum { STEPS = 40 };
    char *shrinking = passing(NULL, (STEPS + 1) * UNIT, USABLE, 0);
    for (size_t i = 0; i < STEPS; i++) {
        usleep(5000);
        kept(NULL, UNIT, USABLE, 0);
        CHECK(munmap(shrinking + (i * 7 % STEPS) * UNIT, UNIT) == 0);
    }
}

/* Nothing but these mappings tells the ledger that time has passed. */
SCENARIO(leak_and_die) {
    for (int i = 0; i < 40; i++) {
        usleep(5000);
        kept(NULL, UNIT, USABLE, 0);
    }
    raise(SIGKILL);
}

/* The threads keep being given the addresses that the others have just unmapped. */
static void *churn(void *unused) {
    for (int i = 0; i < 4000; i++) {
        map_and_unmap();
        if (i % 8 == 0) {
            kept(NULL, UNIT, USABLE, 0);
        }
    }
    return unused;
}

SCENARIO(racing) {
    run_threads(8, churn);
}

static atomic_long handled;

static void map_in_handler(int signal) {
    (void)signal;
    in_handler(NULL, UNIT, USABLE, 0);
    map_and_unmap();
    handled++;
}

static void interrupt_often(void (*handler)(int), long times, long microseconds) {
    signal(SIGALRM, handler);
    for (long seen = -1; handled < times; map_and_unmap(), free(held(CERTAIN / 64))) {
        if (seen != handled) {
            seen = handled;
            setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, microseconds + seen % 16}}, NULL);
        }
    }
    signal(SIGALRM, SIG_IGN);
}

/* Prints how many units the handler has mapped. */
SCENARIO(handlers_map) {
    interrupt_often(map_in_handler, 5000, 20);
    printf("%ld\n", handled);
}

static pid_t parent;

/* The child goes back to the interrupted call. */
static void fork_in_handler(int signal) {
    (void)signal;
    int saved_errno = errno;
    pid_t child = fork();
    if (child == 0) {
        handled = 1000000;
    } else {
        expect_success(child);
        handled++;
    }
    errno = saved_errno;
}

SCENARIO(handlers_fork) {
    parent = getpid();
    kept(NULL, UNIT, USABLE, 0);
    interrupt_often(fork_in_handler, 300, 20);
    if (getpid() != parent) {
        map_and_unmap();
        syscall(SYS_exit_group, 0);
    }
}

static atomic_bool stopping;

static void *churn_until_stopped(void *unused) {
    while (!stopping) {
        map_and_unmap();
    }
    return unused;
}

static void *do_nothing(void *unused) {
    return unused;
}

SCENARIO(forking) {
    char *inherited = kept(NULL, 4 * UNIT, USABLE, 0);
    pthread_t threads[] = {start_thread(churn_until_stopped, NULL),
                           start_thread(churn_until_stopped, NULL)};
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(inherited, UNIT, USABLE, MAP_FIXED);
            CHECK(munmap(inherited + UNIT, UNIT) == 0);
            join_thread(start_thread(do_nothing, NULL));
            dump_to("child.pb.gz");
            syscall(SYS_exit_group, 0);
        }
        expect_success(child);
    }
    stopping = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
}

/* A child maps so many units, and ends. */
SCENARIO(child_maps) {
    pid_t child = fork();
    if (child == 0) {
        in_child(NULL, (size_t)number_argument(0) * UNIT, USABLE, 0);
        _exit(0);
    }
    expect_success(child);
}

static void *map_on_small_stack(void *unused) {
    kept(NULL, UNIT, USABLE, 0);
    map_and_unmap();
    join_thread(start_thread(do_nothing, NULL));
    return unused;
}

SCENARIO(small_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, map_on_small_stack, NULL) == 0);
    join_thread(thread);
}

static char *volatile untouched;

static void map_on_first_touch(int signal) {
    (void)signal;
    CHECK(kept(untouched, UNIT, USABLE, MAP_FIXED) == untouched);
}

/* A fault's handler makes the first call that we see. Writes how much of the signal stack that took
 * to the file `depth`. */
SCENARIO(on_signal_stack) {
    static char stack[64 * KIB];
    memset(stack, 0x5a, sizeof stack - 1);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_handler = map_on_first_touch, .sa_flags = SA_ONSTACK}, NULL);
    untouched =
        (char *)syscall(SYS_mmap, NULL, UNIT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    *(volatile char *)untouched = 1;
    FILE *report = fopen("depth", "w");
    fprintf(report, "%zu", sizeof stack - strspn(stack, "\x5a"));
    fclose(report);
}

static void *map_with_cancellation_pending(void *unused) {
    pthread_cancel(pthread_self());
    errno = EDOM;
    char *memory = kept(NULL, 2 * UNIT, USABLE, 0);
    CHECK(mprotect(memory, UNIT, PROT_NONE) == 0 && munmap(memory, UNIT) == 0);
    CHECK(munmap(mremap(passing(NULL, UNIT, USABLE, 0), UNIT, MIB, MREMAP_MAYMOVE), MIB) == 0);
    CHECK(errno == EDOM);
    return unused;
}

SCENARIO(cancellation_and_errno) {
    CHECK(join_thread(start_thread(map_with_cancellation_pending, NULL)) != PTHREAD_CANCELED);
}

/* With one thread, a program may rely on a hole staying empty. Recording this many pieces takes new
 * memory of every kind. */
SCENARIO(hole) {
    enum { PIECES = 6000 };
    char *hole = reserved(NULL, 1024 * MIB, PROT_NONE, 0);
    CHECK(munmap(hole, 1024 * MIB) == 0);
    /* The kernel would use smaller holes first. */
    for (char *page = NULL; page < hole || page >= hole + 1024 * MIB;) {
        page = (char *)syscall(SYS_mmap, NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
        CHECK(page < hole || page >= hole + 1024 * MIB || syscall(SYS_munmap, page, 1) == 0);
    }
    for (size_t i = 0; i < PIECES; i++) {
        CHECK(passing(hole + i * UNIT, UNIT, USABLE, MAP_FIXED) != MAP_FAILED);
    }
    CHECK(munmap(hole, 1024 * MIB) == 0);
    for (size_t i = 0; i < PIECES; i++) {
        CHECK(kept(hole + i * UNIT, UNIT, USABLE, MAP_FIXED) != MAP_FAILED);
    }
    free(held(CERTAIN));
}

/* This needs more entries than the smallest ledger has. */
SCENARIO(many_pieces) {
    enum { PIECES = 4000 };
    char *memory = kept(NULL, 2 * UNIT * PIECES, PROT_READ, 0);
    for (size_t i = 0; i < PIECES; i++) {
        CHECK(munmap(memory + (2 * i + 1) * UNIT, UNIT) == 0);
    }
    CHECK(munmap(memory, 2 * UNIT * PIECES) == 0);
}
