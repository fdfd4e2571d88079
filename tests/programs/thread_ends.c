/* Threads that end in every way. Each has a stack of STACK bytes unless it says otherwise. */
#include "scenario.h"

#include <dirent.h>
#include <errno.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <threads.h>
#include <time.h>

#define STACK (256 * KIB)

static sem_t go;
static void *volatile sink;

#define THREAD_SITE(name)                                                                          \
    SITE pthread_t name(void *(*body)(void *), const pthread_attr_t *attributes) {                 \
        pthread_t thread;                                                                          \
        CHECK(pthread_create(&thread, attributes, body, &go) == 0);                                \
        return thread;                                                                             \
    }

THREAD_SITE(released)
THREAD_SITE(never_joined)
THREAD_SITE(running)
THREAD_SITE(running_detached)
THREAD_SITE(join_cancelled)
THREAD_SITE(on_own_stack)
THREAD_SITE(in_pause)
THREAD_SITE(with_large_stack)

static void *returns(void *argument) {
    return argument;
}

static void *exits(void *argument) {
    pthread_exit(argument);
}

static void *waits(void *semaphore) {
    CHECK(TEMP_FAILURE_RETRY(sem_wait(semaphore)) == 0);
    return semaphore;
}

static void *detaches_itself(void *argument) {
    CHECK(pthread_detach(pthread_self()) == 0);
    return argument;
}

static sem_t begun;

static void *stays(void *unused) {
    sem_post(&begun);
    for (;;) {
        pause();
    }
    return unused;
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        count += entry->d_name[0] != '.';
    }
    closedir(tasks);
    return count;
}

static int threads_at_first;

static void await_the_others(void) {
    while (count_threads() > threads_at_first) {
        usleep(200);
    }
}

static pthread_attr_t *sized(size_t size, int detach_state) {
    static pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, size) == 0);
    pthread_attr_setdetachstate(&attributes, detach_state);
    return &attributes;
}

static void set_up(void) {
    threads_at_first = count_threads();
    CHECK(pthread_setattr_default_np(sized(STACK, PTHREAD_CREATE_JOINABLE)) == 0);
}

static void by_join(void) {
    CHECK(join_thread(released(returns, NULL)) == &go);
}

static void by_exit(void) {
    CHECK(join_thread(released(exits, NULL)) == &go);
}

static void by_cancellation(void) {
    pthread_t thread = released(waits, NULL);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
}

static void by_trying(void) {
    pthread_t thread = released(waits, NULL);
    CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY);
    sem_post(&go);
    await_the_others();
    CHECK(pthread_tryjoin_np(thread, NULL) == 0);
}

static void by_deadline(void) {
    struct timespec late = {time(NULL) + 600, 0};
    CHECK(pthread_timedjoin_np(released(returns, NULL), NULL, &late) == 0);
}

static void by_clock(void) {
    struct timespec late = {time(NULL) + 600, 0};
    CHECK(pthread_clockjoin_np(released(returns, NULL), NULL, CLOCK_REALTIME, &late) == 0);
}

static void born_detached(void) {
    released(exits, sized(STACK, PTHREAD_CREATE_DETACHED));
}

/* Most of these have yet to run when they are detached. */
static void detached_at_once(void) {
    for (int i = 0; i < 50; i++) {
        CHECK(pthread_detach(released(waits, NULL)) == 0);
    }
    for (int i = 0; i < 50; i++) {
        sem_post(&go);
    }
}

static void detached_after_the_end(void) {
    pthread_t thread = released(returns, NULL);
    await_the_others();
    CHECK(pthread_detach(thread) == 0);
}

static void detached_by_itself(void) {
    released(detaches_itself, NULL);
}

static int returns_a_number(void *unused) {
    return unused ? 0 : -7;
}

SITE thrd_t by_iso(void) {
    thrd_t thread;
    CHECK(thrd_create(&thread, returns_a_number, NULL) == thrd_success);
    return thread;
}

static void by_iso_join(void) {
    int result;
    CHECK(thrd_join(by_iso(), &result) == thrd_success && result == -7);
}

static void by_iso_detach(void) {
    CHECK(thrd_detach(by_iso()) == thrd_success);
}

/* There is a dump after each way, since the next thread with the same id would hide a mistake. */
SCENARIO(every_release) {
#define WAY(name)                                                                                  \
    { #name ".pb.gz", name }
    static const struct {
        const char *file;
        void (*run)(void);
    } ways[] = {WAY(by_join),
                WAY(by_exit),
                WAY(by_cancellation),
                WAY(by_trying),
                WAY(by_deadline),
                WAY(by_clock),
                WAY(born_detached),
                WAY(detached_at_once),
                WAY(detached_after_the_end),
                WAY(detached_by_itself),
                WAY(by_iso_join),
                WAY(by_iso_detach)};
    set_up();
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        ways[i].run();
        await_the_others();
        dump_to(ways[i].file);
    }
}

static void *joins(void *thread) {
    return join_thread(*(pthread_t *)thread);
}

SITE void fails_to_start(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, sized(SIZE_MAX / 4, PTHREAD_CREATE_JOINABLE), returns, NULL));
}

SCENARIO(still_held) {
    set_up();
    fails_to_start();
    for (int i = 0; i < 3; i++) {
        never_joined(i == 0 ? exits : returns, NULL);
    }
    by_iso();
    with_large_stack(returns, sized(5 * MIB, PTHREAD_CREATE_JOINABLE));

    pthread_attr_t *own = sized(STACK, PTHREAD_CREATE_JOINABLE);
    CHECK(pthread_attr_setstack(own, aligned_alloc(64 * KIB, STACK), STACK) == 0);
    on_own_stack(returns, own);

    pthread_t awaited = join_cancelled(waits, NULL);
    CHECK(pthread_timedjoin_np(awaited, NULL, &(struct timespec){1, 0}) == ETIMEDOUT);
    pthread_t joiner = start_thread(joins, &awaited);
    CHECK(pthread_cancel(joiner) == 0 && join_thread(joiner) == PTHREAD_CANCELED);
    sem_post(&go);

    pthread_t from_before = released(returns, NULL);
    heapprof_set_rate(0);
    in_pause(returns, NULL);
    join_thread(from_before);
    heapprof_set_rate(1);
    await_the_others();

    running(stays, NULL);
    CHECK(pthread_detach(running_detached(stays, NULL)) == 0);
    waits(&begun);
    waits(&begun);
}

SITE void *allocates(void *unused) {
    sink = malloc(CERTAIN);
    return unused;
}

/* The variable that is given the thread's id is gone before pthread_create may have returned. */
static void *unmaps_its_id(void *page) {
    CHECK(pthread_equal(*(pthread_t *)page, pthread_self()) && munmap(page, 1) == 0);
    return NULL;
}

/* Prints what a program could notice. */
SCENARIO(unchanged) {
    set_up();
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0);
    errno = EDOM;
    join_thread(start_thread(allocates, NULL));
    printf("key %u, errno %d, joining itself %d\n", key, errno, pthread_join(pthread_self(), NULL));
    for (int i = 0; i < 200; i++) {
        void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pthread_create(page, sized(STACK, PTHREAD_CREATE_DETACHED), unmaps_its_id, page) ==
              0);
    }
    await_the_others();
}

/* These threads keep being given the ids of those that the others have just released. */
static void *start_and_release(void *number) {
    for (long i = (long)number; i < 1500; i++) {
        pthread_t thread = released(i % 3 == 0 ? detaches_itself : returns, NULL);
        CHECK(i % 3 == 0 ||
              (i % 3 == 1 ? pthread_detach(thread) : pthread_join(thread, NULL)) == 0);
        if (i % 100 == 99) {
            never_joined(returns, NULL);
        }
    }
    return NULL;
}

SCENARIO(racing) {
    set_up();
    run_threads(4, start_and_release);
    await_the_others();
}
