/* A heap whose allocator can be asked for its own figures, and the places in which heapprof must
 * not ask for them. Start it at rate 0: its first sample is then the one that a scenario has
 * chosen. */
#include "scenario.h"
#ifdef FAKE_CLOCK
#include "fake_clock.h"
#endif

#include <dlfcn.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <limits.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <ucontext.h>

MALLOC_SITE(kept)
MALLOC_SITE(sampled)

static int (*control)(const char *, void *, size_t *, void *, size_t);
static int (*get_property)(const char *, size_t *);

__attribute__((constructor)) static void find_allocator(void) {
    control = dlsym(RTLD_DEFAULT, "mallctl");
    get_property = dlsym(RTLD_DEFAULT, "MallocExtension_GetNumericProperty");
}

static size_t statistic(const char *name) {
    size_t value = 0;
    size_t size = sizeof value;
    CHECK(control ? control(name, &value, &size, NULL, 0) == 0 : get_property(name, &value));
    return value;
}

/* The block is of a size that the thread has cached, so the allocator needs no lock for it. */
static void take_sample(void) {
    heapprof_set_rate(1);
    free(sampled(8));
}

static void fill_cache(void) {
    free(kept(8));
}

static void *fill(void *unused) {
    enum { COUNT = 3000 };
    void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        size_t size = i % 500 == 1 ? MIB : 16 + (size_t)i;
        blocks[i] = memset(kept(size), 1, size);
    }
    for (int i = 0; i < COUNT; i++) {
        if (i % 3 == 0 || i > COUNT / 2) {
            free(blocks[i]);
        }
    }
    return unused;
}

static size_t answer(const char *question) {
    if (strcmp(question, "sample") == 0) {
        take_sample();
    } else if (strcmp(question, "grow") == 0) {
        kept(CERTAIN);
#ifdef FAKE_CLOCK
    } else if (strcmp(question, "wait") == 0) {
        elapsed += 100 * MILLISECOND;
    } else if (strcmp(question, "minute") == 0) {
        elapsed += 61 * SECOND;
    } else if (strcmp(question, "slow") == 0) {
        elapsed_each_reading = 10 * MILLISECOND - elapsed_each_reading;
#endif
    } else if (strcmp(question, "refresh") == 0) {
        CHECK(control("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)) == 0);
    } else if (strcmp(question, "release") == 0) {
        ((void (*)(size_t))dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseToSystem"))(MIB);
    } else if (strcmp(question, "mallinfo") == 0) {
        struct mallinfo2 info = mallinfo2();
        return info.arena + info.hblkhd;
    } else {
        return statistic(question);
    }
    return 0;
}

/* Answers each line with a number, and allocates nothing for that. */
static void converse(void) {
    char line[100];
    say("ready");
    for (ssize_t length; (length = read(STDIN_FILENO, line, sizeof line)) > 0;) {
        line[length - 1] = '\0';
        snprintf(line, sizeof line, "%zu", answer(line));
        say(line);
    }
}

SCENARIO(heap) {
    run_threads(3, fill);
    fill(NULL);
    converse();
}

/* The child has a heap of its own. It takes a sample only if the argument says so. */
SCENARIO(family) {
    int started[2];
    CHECK(pipe(started) == 0);
    if (fork() == 0) {
        fill(NULL);
        if (number_argument(0)) {
            take_sample();
        }
        CHECK(write(started[1], "", 1) == 1);
        pause();
    }
    CHECK(read(started[0], &(char){0}, 1) == 1);
    take_sample();
    converse();
}

/* jemalloc stores a statistic while it holds the lock that every reading needs. A page that cannot
 * be written makes it fault there, and this handler run. */
static void (*while_locked)(void);
static size_t *trap;

static void on_fault(int signal) {
    (void)signal;
    while_locked();
    CHECK(mprotect(trap, 1, PROT_READ | PROT_WRITE) == 0);
}

static void *hold_lock(void *action) {
    while_locked = (void (*)(void))action;
    trap = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    fill_cache();
    CHECK(control("stats.allocated", trap, &(size_t){sizeof *trap}, NULL, 0) == 0);
    return NULL;
}

static sem_t is_locked, may_unlock;

static void wait_for_leave(void) {
    sem_post(&is_locked);
    CHECK(TEMP_FAILURE_RETRY(sem_wait(&may_unlock)) == 0);
}

static pthread_t lock_on_another_thread(void) {
    fill_cache();
    pthread_t holder = start_thread(hold_lock, (void *)wait_for_leave);
    CHECK(sem_wait(&is_locked) == 0);
    return holder;
}

SCENARIO(locked) {
    take_sample();
    lock_on_another_thread();
    heapprof_set_rate(0);
    converse();
}

SCENARIO(in_handler) {
    hold_lock((void *)take_sample);
}

static extent_hooks_t *usual_hooks;

static void *map_extent(extent_hooks_t *hooks, void *hint, size_t size, size_t alignment,
                        bool *is_zero, bool *is_committed, unsigned arena) {
    (void)hooks;
    take_sample();
    return usual_hooks->alloc(usual_hooks, hint, size, alignment, is_zero, is_committed, arena);
}

/* jemalloc holds that same lock as it makes an arena. */
SCENARIO(in_allocator) {
    static extent_hooks_t hooks;
    usual_hooks = (extent_hooks_t *)statistic("arena.0.extent_hooks");
    hooks = *usual_hooks;
    hooks.alloc = map_extent;
    CHECK(control("arenas.create", &(unsigned){0}, &(size_t){sizeof(unsigned)},
                  &(extent_hooks_t *){&hooks}, sizeof(extent_hooks_t *)) == 0);
}

static const char *fork_step = "";

#define FORK_HANDLER(step)                                                                         \
    static void in_##step(void) {                                                                  \
        if (strcmp(fork_step, #step) == 0) {                                                       \
            take_sample();                                                                         \
        }                                                                                          \
    }

FORK_HANDLER(prepare)
FORK_HANDLER(parent)
FORK_HANDLER(child)

/* Handlers that are registered before the allocator's run while it holds all its locks. */
static void register_early(void) {
    pthread_atfork(in_prepare, in_parent, in_child);
}
__attribute__((used, section(".preinit_array"))) static void (*early)(void) = register_early;

SCENARIO(in_fork) {
    fork_step = arguments[0];
    fill_cache();
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    expect_success(child);
    take_sample();
}

SCENARIO(after_bare_fork) {
    pthread_t holder = lock_on_another_thread();
    pid_t child = fork_without_handlers();
    if (child == 0) {
        take_sample();
        _exit(0);
    }
    expect_success(child);
    sem_post(&may_unlock);
    join_thread(holder);
    take_sample();
}

static _Atomic pid_t mutator_id;
static sem_t may_allocate, has_answered;

static void answer_collector(int signal) {
    (void)signal;
    sem_post(&has_answered);
}

static void *mutate(void *unused) {
    fill_cache();
    CHECK(sem_wait(&may_allocate) == 0);
    mutator_id = (pid_t)syscall(SYS_gettid);
    take_sample();
    pause();
    return unused;
}

static int is_asleep(pid_t thread) {
    char text[200] = "";
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    int descriptor = open(text, O_RDONLY);
    int is_read = descriptor >= 0 && read(descriptor, text, sizeof text - 1) > 0;
    close(descriptor);
    return is_read && strstr(text, ") S ");
}

/* A collector has suspended one thread inside the allocator, and needs the other to answer too. */
SCENARIO(stop_the_world) {
    signal(SIGUSR1, answer_collector);
    pthread_t mutator = start_thread(mutate, NULL);
    pthread_t holder = lock_on_another_thread();
    sem_post(&may_allocate);
    while (!is_asleep(mutator_id)) {
        usleep(1000);
    }
    pthread_kill(mutator, SIGUSR1);
    CHECK(sem_wait(&has_answered) == 0);
    sem_post(&may_unlock);
    join_thread(holder);
    while (heapprof_active() && statistic("epoch") < 2) {
        usleep(1000);
    }
}

static void *sample_on_thread(void *unused) {
    take_sample();
    return unused;
}

/* Prints whether the allocator was asked. Under a stack that is the program's own lie its data. */
SCENARIO(on_stack) {
    enum { DATA = 128 << 10, FILLING = 0x5a };
    _Alignas(64) char memory[DATA + (256 << 10)];
    size_t size = (size_t)number_argument(1);
    memset(memory, FILLING, DATA);
    fill_cache();
    size_t epoch = statistic("epoch");
    if (strcmp(arguments[0], "fiber") == 0) {
        ucontext_t caller;
        ucontext_t fiber;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = memory + DATA, .ss_size = size};
        fiber.uc_link = &caller;
        makecontext(&fiber, take_sample, 0);
        CHECK(swapcontext(&caller, &fiber) == 0);
    } else {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        CHECK((strcmp(arguments[0], "guarded") == 0
                   ? pthread_attr_setstacksize(&attributes, size)
                   : pthread_attr_setstack(&attributes, memory + DATA, size)) == 0);
        CHECK(pthread_create(&thread, &attributes, sample_on_thread, NULL) == 0);
        join_thread(thread);
    }
    for (size_t i = 0; i < DATA; i++) {
        CHECK(memory[i] == FILLING);
    }
    say(statistic("epoch") > epoch ? "asked" : "not asked");
}
