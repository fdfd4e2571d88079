/* Blocks that are lost, or held, in every way. Each function that allocates has its fate in its
 * name. Under valgrind, the program asks for a leak check where it would otherwise wait for a scan.
 */
#include "scenario.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <valgrind/memcheck.h>

struct node {
    struct node *next, *other;
    char *text;
};

#define NODE_SITE(name)                                                                            \
    SITE struct node *name(struct node *next, struct node *other) {                                \
        struct node *node = malloc(sizeof *node);                                                  \
        *node = (struct node){next, other};                                                        \
        return node;                                                                               \
    }

MALLOC_SITE(lost_single)
MALLOC_SITE(lost_large)
MALLOC_SITE(lost_text)
MALLOC_SITE(lost_by_ended_thread)
MALLOC_SITE(lost_by_running_thread)
NODE_SITE(lost_list)
NODE_SITE(lost_tree)
NODE_SITE(lost_ring)
NODE_SITE(add_order)
MALLOC_SITE(held_text)
MALLOC_SITE(held_by_static)
MALLOC_SITE(held_by_middle)
MALLOC_SITE(held_by_end)
MALLOC_SITE(held_by_tagged)
MALLOC_SITE(held_by_packed)
MALLOC_SITE(held_by_stack)
MALLOC_SITE(held_by_thread_stack)
MALLOC_SITE(held_by_register)
MALLOC_SITE(held_by_thread_local)
MALLOC_SITE(held_by_key)
MALLOC_SITE(held_by_mapping)
MALLOC_SITE(held_by_read_only)
MALLOC_SITE(held_by_epoll)
MALLOC_SITE(held_by_fiber)
MALLOC_SITE(held_by_large)
MALLOC_SITE(freed_unseen)

struct node *open_orders;
static _Thread_local void *volatile last_answer;
static char *volatile middle, *volatile end;
static volatile uintptr_t tagged;
static volatile struct __attribute__((packed, aligned(8))) {
    char before[3];
    void *block;
    char after[5];
} packed;
static void *volatile *volatile large_table;
static sem_t settled;

static long scale(void) {
    return rounds_asked_for();
}

/* Wipes what the calls so far have left on the stack and in the vector registers. */
SITE void scrub(void) {
    char bytes[32 << 10];
    memset(bytes, 0, sizeof bytes);
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static void wait_for_check(void) {
    scrub();
    VALGRIND_DO_LEAK_CHECK;
    if (RUNNING_ON_VALGRIND) {
        _exit(0);
    }
    while (pause_for_test()) {
    }
    _exit(0);
}

static struct node *grow_tree(int depth) { /* NOLINT(misc-no-recursion) */
    return depth == 0 ? NULL : lost_tree(grow_tree(depth - 1), grow_tree(depth - 1));
}

SITE void lose_blocks(void) {
    for (long round = 0; round < 10 * scale(); round++) {
        for (size_t i = 0; i < 50; i++) {
            memset(lost_single(8 + 13 * i), 0, 8 + 13 * i);
        }
        struct node *list = NULL;
        for (int i = 0; i < 100; i++) {
            list = lost_list(list, NULL);
            list->text = strcpy(lost_text(40), "a secret of the heap"); /* NOLINT */
        }
        grow_tree(6);
        struct node *first = lost_ring(NULL, NULL);
        struct node *last = first;
        for (int i = 0; i < 29; i++) {
            last = last->other = lost_ring(last, NULL);
        }
        first->next = last;
    }
    lost_large(MIB);
    lost_large(40 * KIB);
}

SITE void hold_blocks(void) {
    static void *volatile cache;
    for (long i = 0; i < 1000 * scale(); i++) {
        open_orders = add_order(open_orders, NULL);
        open_orders->text = strcpy(held_text(40), "a secret of the heap"); /* NOLINT */
    }
    cache = held_by_static(100);
    middle = (char *)held_by_middle(1000) + 501;
    last_answer = held_by_thread_local(100);
    void **mapping =
        mmap(NULL, 2 * CERTAIN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapping[CERTAIN / sizeof *mapping + 7] = held_by_mapping(100);
    large_table = calloc(MIB, sizeof *large_table);
    large_table[MIB - 1] = held_by_large(100);
    (void)cache;
}

/* valgrind takes these for lost. */
SITE void hold_blocks_slyly(void) {
    end = (char *)held_by_end(104) + 104;
    tagged = (uintptr_t)held_by_tagged(100) | UINT64_C(0xfff8) << 48 | 1;
    void **page = mmap(NULL, KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = held_by_read_only(100);
    CHECK(mprotect(page, KIB, PROT_READ) == 0);
    packed.block = held_by_packed(100);
    struct epoll_event event = {EPOLLIN, {.ptr = held_by_epoll(100)}};
    CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
}

static void *lose_and_end(void *unused) {
    void *volatile block = lost_by_ended_thread(100);
    (void)block;
    return unused;
}

static void *hold_on_stack(void *unused) {
    prctl(PR_SET_NAME, "keeper");
    void *volatile block = held_by_thread_stack(100);
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, held_by_key(100)) == 0);
    for (int i = 0; i < 100; i++) {
        lost_by_running_thread(50);
    }
    last_answer = held_by_thread_local(100);
    scrub();
    sem_post(&settled);
    while (block) {
        pause();
    }
    return unused;
}

static void *hold_in_register(void *unused) {
    prctl(PR_SET_NAME, "spinner");
    uintptr_t hidden = ~(uintptr_t)held_by_register(100);
    /* The first call goes through the loader, which leaves registers on the stack. */
    sched_yield();
    __asm__ volatile("" : "+r"(hidden));
    scrub();
    sem_post(&settled);
    for (uintptr_t block = ~hidden;; sched_yield()) {
        __asm__ volatile("" : "+r"(block));
    }
    return unused;
}

static void run_fiber(void) {
    sem_post(&settled);
    for (;;) {
        pause();
    }
}

/* The thread's own stack is in use although its stack pointer is elsewhere. */
static void *hold_beneath_fiber(void *unused) {
    void *volatile block = held_by_fiber(100);
    ucontext_t own;
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(64 * KIB), .ss_size = 64 * KIB};
    makecontext(&fiber, run_fiber, 0);
    scrub();
    swapcontext(&own, &fiber);
    return block ? unused : NULL;
}

static void start_holder(void *(*body)(void *)) {
    start_thread(body, NULL);
    sem_wait(&settled);
}

SCENARIO(every_way) {
    sem_init(&settled, 0, 0);
    void *volatile block = held_by_stack(100);
    lose_blocks();
    hold_blocks();
    start_holder(hold_on_stack);
    start_holder(hold_in_register);
    if (!RUNNING_ON_VALGRIND) {
        /* All of that thread's stack is a root, so it must not inherit pointers in registers. */
        start_holder(hold_beneath_fiber);
        hold_blocks_slyly();
    }
    join_thread(start_thread(lose_and_end, NULL));
    /* The next call's frame has gaps, which would keep what earlier calls left there. */
    scrub();
    wait_for_check();
    (void)block;
}

MALLOC_SITE(lost_in_vector)

/* A copy of the pointer stays where memcpy leaves such things. */
SCENARIO(lose_in_vector_register) {
    uintptr_t hidden = ~(uintptr_t)lost_in_vector(100);
    CHECK(write(STDOUT_FILENO, "", 0) == 0 && strlen("") == 0);
    CHECK(read(STDIN_FILENO, &(char){0}, 0) == 0);
    scrub();
#ifdef __x86_64__
    __asm__ volatile("not %0; movq %0, %%xmm15; not %0" : "+r"(hidden) : : "xmm15");
#endif
    pause_for_test();
}

SCENARIO(nothing_lost) {
    hold_blocks();
    wait_for_check();
}

void __libc_free(void *block); /* NOLINT(bugprone-reserved-identifier): glibc's */

SCENARIO(free_behind_back) {
    static void *volatile blocks[300];
    for (size_t i = 0; i < 300; i++) {
        blocks[i] = freed_unseen(i < 3 ? CERTAIN : 10 * i);
    }
    for (size_t i = 1; i < 300; i++) {
        __libc_free(blocks[i]);
    }
    wait_for_check();
}

enum { SHELVES = 4096 };
static struct node *_Atomic shelves[SHELVES];

/* Blocks are in flight all the time: in registers, inside malloc and realloc, and between threads.
 */
static void *shuffle(void *index) {
    for (unsigned long state = (unsigned long)index;;) {
        struct node *node = add_order(NULL, NULL);
        size_t size = next_random(&state) % 64 ? 8 + next_random(&state) % 600 : 200 * KIB;
        node->text = held_text(size);
        *(void **)node->text = held_text(24);
        node->text = realloc(node->text, 2 * size);
        node = atomic_exchange(&shelves[next_random(&state) % SHELVES], node);
        if (node && next_random(&state) % 2) {
            node = atomic_exchange(&shelves[next_random(&state) % SHELVES], node);
        }
        if (node) {
            free(*(void **)node->text);
            free(node->text);
            free(node);
        }
    }
    return NULL;
}

SCENARIO(busy) {
    for (long i = 0; i < 4; i++) {
        start_thread(shuffle, (void *)i);
    }
    wait_for_check();
}
