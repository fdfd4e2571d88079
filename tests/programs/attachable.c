/* Programs to attach to. Each pauses once it is set up. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

MALLOC_SITE(earlier)
MALLOC_SITE(freed)
MALLOC_SITE(kept)
MALLOC_SITE(lost)
MALLOC_SITE(cached)

enum { EARLIER_BLOCKS = 2000, BLOCK = 20000 };

static void *blocks[EARLIER_BLOCKS];

SCENARIO(idle) {
    while (pause_for_test()) {
        free(freed(CERTAIN));
        kept(100);
    }
}

void (*global_free)(void *) = free;
void __libc_free(void *block); /* NOLINT(bugprone-reserved-identifier): glibc's */

/* The arguments are plugins: one for before the attachment, and two for afterwards. */
SCENARIO(free_in_every_way) {
    void (**on_heap)(void *) = malloc(sizeof *on_heap);
    *on_heap = free;
    uintptr_t disguised = ~(uintptr_t)dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
    void (*in_old_plugin)(void *) = dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_free");
    pause_for_test();
    void *plugin = dlopen(arguments[1], RTLD_LAZY);
    void (*const ways[])(void *) = {
        global_free,
        *on_heap,
        (void (*)(void *)) ~disguised,
        __libc_free,
        in_old_plugin,
        dlsym(plugin, "plugin_free"),
        dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_DEEPBIND), "plugin_free")};
    void *(*allocate)(size_t) = dlsym(plugin, "plugin_allocate");
    CHECK(*on_heap == free);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        /* No two have one address, which would show the first to be gone. */
        blocks[i] = freed(1000);
    }
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        ways[i](blocks[i]);
    }
    allocate(5000);
    pause_for_test();
}

/* The arguments are functions that free their first argument, or move it to a larger block. */
SCENARIO(free_by_name) {
    for (int i = 0; arguments[i]; i++) {
        blocks[i] = freed(64);
    }
    for (int i = 0; arguments[i]; i++) {
        void *(*function)(void *, size_t, size_t, size_t) = dlsym(RTLD_DEFAULT, arguments[i]);
        CHECK(function);
        function(blocks[i], strstr(arguments[i], "alloc") ? 8192 : 64, 16, 16);
    }
}

static void fill_cache(void) {
    for (int i = 0; i < EARLIER_BLOCKS; i++) {
        blocks[i] = memset(earlier(BLOCK), 1, BLOCK);
    }
}

/* Each turn takes a millisecond, and each line of input starts 600 of them. */
static void serve(void (*take_turn)(int turn)) {
    fill_cache();
    for (int turn = 0; pause_for_test();) {
        for (int i = 0; i < 600; i++) {
            take_turn(turn++);
            usleep(1000);
        }
    }
}

SITE static void lose_a_block(int turn) {
    (void)turn;
    lost(BLOCK);
    free(freed(BLOCK));
}

SCENARIO(leak) {
    CHECK(prctl(PR_SET_NAME, "ingest") == 0);
    serve(lose_a_block);
}

SITE static void renew_a_block(int turn) {
    free(blocks[turn % EARLIER_BLOCKS]);
    blocks[turn % EARLIER_BLOCKS] = cached(BLOCK);
}

SCENARIO(turn_over) {
    serve(renew_a_block);
}

SITE static void map_a_segment(int turn) {
    (void)turn;
    CHECK(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    /* These are mappings of malloc's own. */
    free(freed(2 * CERTAIN));
}

SCENARIO(leak_mappings) {
    serve(map_a_segment);
}

static void *linger(void *unused) {
    idle();
    return unused;
}

SCENARIO(leave_main_thread) {
    start_thread(linger, NULL);
    pthread_exit(NULL);
}

/* After the first line, a child takes over the input. */
SCENARIO(fork_later) {
    pause_for_test();
    pid_t child = fork();
    if (child == 0) {
        kept(CERTAIN);
        idle();
        _exit(0);
    }
    expect_success(child);
}

SCENARIO(exec_later) {
    pause_for_test();
    kept(100);
    execl("/proc/self/exe", "attachable", "idle", NULL);
}

static int print_name(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    say(loaded->dlpi_name);
    return 0;
}

/* It has an error of each kind to report when the attachment comes. */
SCENARIO(report_afterwards) {
    CHECK(!dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    pause_for_test();
    CHECK(errno == EDOM);
    say(dlerror());
    dl_iterate_phdr(print_name, NULL);
    pause_for_test();
}

static void wait_in_handler(int number) {
    (void)number;
    idle();
}

SCENARIO(stay_in_handler) {
    signal(SIGUSR1, wait_in_handler);
    raise(SIGUSR1);
}

__attribute__((used)) static sem_t is_resumed;

/* It jumps to sem_wait, and so has no frame. */
__asm__(
    ".text\n.globl park\n.type park, @function\npark: lea is_resumed(%rip), %rdi; jmp sem_wait@PLT");
__attribute__((visibility("hidden"))) void park(int number);

static void *park_for_good(void *unused) {
    signal(SIGUSR1, park);
    raise(SIGUSR1);
    return unused;
}

/* Waits where it is of no use: for input, but in a callback from libc. */
static int idle_in_callback(const void *one, const void *other) {
    usleep(20000);
    idle();
    _exit(one == other);
}

static void stay_busy(void) {
    qsort(blocks, 2, sizeof *blocks, idle_in_callback);
}

SCENARIO(stay_in_frameless_handler) {
    sem_init(&is_resumed, 0, 0);
    start_thread(park_for_good, NULL);
    stay_busy();
}

static void *sleep_for_good(void *unused) {
    pause();
    return unused;
}

/* Their stacks adjoin, so each but the lowest seems to have plenty of room. */
SCENARIO(have_small_stacks) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setguardsize(&attributes, 0);
    pthread_attr_setstacksize(&attributes, 16 * KIB);
    for (int i = 0; i < 10; i++) {
        CHECK(pthread_create(&thread, &attributes, sleep_for_good, NULL) == 0);
    }
    stay_busy();
}

SITE static void touch_stack(void) {
    char more[16 * KIB];
    memset(more, 0, sizeof more);
}

/* Run it with a stack of 256 KiB. */
SCENARIO(fill_stack) {
    char used[208 * KIB];
    memset(used, 0, sizeof used);
    /* The stack's mapping then reaches well below the thread. */
    touch_stack();
    idle();
    CHECK(used[0] == 0);
}

static ucontext_t fiber, home;

SITE static void allocate_on_fiber(void) {
    kept(CERTAIN);
}

/* Prints how much of a fiber's stack its first sample has taken. */
SCENARIO(measure_fiber) {
    static char stack[16 * KIB];
    free(freed(CERTAIN));
    memset(stack, 1, sizeof stack);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, allocate_on_fiber, 0);
    swapcontext(&home, &fiber);
    dprintf(STDOUT_FILENO, "%zu\n", sizeof stack - strspn(stack, "\1"));
}

static void *wait_for_vfork_child(void *unused) {
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): its parent cannot be stopped */
    if (vfork() == 0) {
        idle(); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    return unused;
}

SCENARIO(vfork_later) {
    pause_for_test();
    join_thread(start_thread(wait_for_vfork_child, NULL));
}

static int wait_in_callback(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)loaded, (void)size, (void)unused;
    idle();
    return 1;
}

/* The other thread looks safe, and would wait for the loader's lock. */
SCENARIO(stay_in_loader) {
    start_thread(sleep_for_good, NULL);
    dl_iterate_phdr(wait_in_callback, NULL);
}

static char *readable;
static volatile sig_atomic_t is_released, has_faulted;

static void wait_at_fault(int number) {
    (void)number;
    has_faulted = 1;
    while (!is_released) {
        usleep(1000);
    }
    CHECK(mprotect(readable, 8 * MIB, PROT_READ) == 0);
}

static void *read_until_released(void *unused) {
    void (*slow)(void *, void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "cfree");
    do {
        slow(NULL, readable, 0, 8 * MIB);
    } while (!is_released);
    return unused;
}

/* With odd_prologues.c, a thread stays at the second instruction of cfree. The argument is the
 * memory's protection: without any, it is a signal handler that will return there. */
SCENARIO(stay_in_prologue) {
    readable = mmap(NULL, 8 * MIB, (int)number_argument(0), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, wait_at_fault);
    pthread_t thread = start_thread(read_until_released, NULL);
    do {
        usleep(20000);
    } while (number_argument(0) == PROT_NONE && !has_faulted);
    pause_for_test();
    is_released = 1;
    join_thread(thread);
    CHECK(has_faulted == (number_argument(0) == PROT_NONE));
    pause_for_test();
}

/* It is nearly always in its own code, and never waits. */
SCENARIO(spin) {
    char byte;
    CHECK(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
    say("ready");
    while (read(STDIN_FILENO, &byte, 1) != 0) {
        for (volatile int i = 0; i < 1000000; i++) {
        }
    }
}

static void *do_nothing(void *unused) {
    return unused;
}

/* It nearly always holds malloc's lock, which is taken once there has been a second thread. */
SCENARIO(hammer) {
    join_thread(start_thread(do_nothing, NULL));
    say("ready");
    for (unsigned long state = 1; poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0;) {
        for (int i = 0; i < 10000; i++) {
            free(blocks[i % 500]);
            blocks[i % 500] = malloc(2000 + next_random(&state) % 30000);
        }
    }
}

SCENARIO(use_up_descriptors) {
    while (dup(STDIN_FILENO) >= 0) {
    }
    idle();
}
