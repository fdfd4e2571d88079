/* Stacks that come again and again, and that a short cut could take for each other. */
#include "scenario.h"

#include <stdbool.h>

#define DEPTH 9
#define PATHS 19683 /* 3^DEPTH */

typedef void step(long rest, int depth, size_t size);
static step *const STEPS[3];

#define STEP(name)                                                                                 \
    SITE void name(long rest, int depth, size_t size) {                                            \
        if (depth > 0) {                                                                           \
            STEPS[rest % 3](rest / 3, depth - 1, size);                                            \
        } else {                                                                                   \
            free(malloc(size));                                                                    \
        }                                                                                          \
    }
STEP(step_0)
STEP(step_1)
STEP(step_2)
static step *const STEPS[3] = {step_0, step_1, step_2};

/* A block's size is its path, read as a number. */
static void *take_every_path(void *unused) {
    for (long path = 0; path < PATHS; path++) {
        for (volatile long back = 0; back < 3; back++) {
            long taken = (path + PATHS - 50 * back) % PATHS;
            STEPS[taken % 3](taken / 3, DEPTH - 1, (size_t)taken);
        }
    }
    return unused;
}

SCENARIO(every_path) {
    run_threads((int)number_argument(0), take_every_path);
}

static void *volatile escaped;

SITE void inner(size_t size) {
    free(malloc(size));
}

/* Leaves what was on the stack untouched, old return addresses included. */
SITE void stretchy(size_t room, size_t size) {
    escaped = __builtin_alloca(room);
    free(malloc(size));
    inner(size);
    escaped = NULL;
}

SITE void detour(size_t room, size_t size) {
    char padding[256];
    escaped = padding;
    stretchy(room, size);
}

/* For some `room`, the direct way ends at the same height as the detour, and all the detour's
 * return addresses are still there. Only the frame pointer tells them apart. */
SCENARIO(ghost_frames) {
    void (*volatile ways[])(size_t, size_t) = {detour, stretchy};
    for (volatile size_t turn = 0; turn < 100; turn++) {
        ways[turn % 2](turn % 2 ? 8 * turn : 16, turn % 2 ? 1000 : 10);
    }
}

SITE void allocate_twice(size_t size) {
    for (volatile int i = 0; i < 2; i++) {
        inner(size);
    }
}

/* The child's ledger has other stacks in the places of the parent's. */
SCENARIO(same_stack_in_child) {
    for (volatile int turn = 0; turn < 2; turn++) {
        allocate_twice(turn == 0 ? 10 : 16);
        pid_t child = turn == 0 ? fork() : 0;
        if (child != 0) {
            expect_success(child);
            _exit(0);
        }
        step_0(5, 3, 16);
    }
    dump_to("child.pb.gz");
}

MALLOC_SITE(jostled)
static _Atomic bool crowd_may_leave;
static _Atomic long crowd_made;
static pthread_barrier_t crowd_is_there;

static void *jostle(void *unused) {
    long count = 0;
    pthread_barrier_wait(&crowd_is_there);
    for (; !crowd_may_leave; count++) {
        free(jostled(16));
    }
    crowd_made += count;
    return unused;
}

/* With far more threads than processors, many are set aside in the middle of a sample. */
SCENARIO(crowd) {
    enum { COUNT = 500 };
    pthread_t threads[COUNT];
    pthread_barrier_init(&crowd_is_there, NULL, COUNT + 1);
    for (int i = 0; i < COUNT; i++) {
        threads[i] = start_thread(jostle, NULL);
    }
    pthread_barrier_wait(&crowd_is_there);
    sleep(1);
    crowd_may_leave = true;
    for (int i = 0; i < COUNT; i++) {
        join_thread(threads[i]);
    }
    printf("%ld\n", (long)crowd_made);
}
