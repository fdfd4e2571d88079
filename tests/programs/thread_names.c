/* Threads that are named in each of the ways there are. */
#include "scenario.h"

#include <semaphore.h>
#include <sys/prctl.h>

MALLOC_SITE(before_naming)
MALLOC_SITE(named_by_itself)
MALLOC_SITE(named_by_prctl)
MALLOC_SITE(named_by_creator)
MALLOC_SITE(named_after_creator)
MALLOC_SITE(refused_name)
MALLOC_SITE(in_pool)
MALLOC_SITE(shared)
MALLOC_SITE(from_all)

static sem_t is_named;

/* Prints what the kernel takes the name to be. */
static void allocate(const char *site, void *(*function)(size_t)) {
    char name[16];
    CHECK(prctl(PR_GET_NAME, name) == 0);
    printf("%s %s\n", site, name);
    free(function(CERTAIN));
}
#define ALLOCATE(site) allocate(#site, site)

static void *inherit(void *unused) {
    ALLOCATE(named_after_creator);
    return unused;
}

static void *name_itself(void *unused) {
    ALLOCATE(before_naming);
    CHECK(pthread_setname_np(pthread_self(), "own name") == 0);
    ALLOCATE(named_by_itself);
    CHECK(pthread_setname_np(pthread_self(), "a name that is too long") == ERANGE);
    CHECK(prctl(PR_SET_NAME, NULL) == -1 && errno == EFAULT);
    ALLOCATE(refused_name);
    CHECK(prctl(PR_SET_NAME, "the kernel cuts this one") == 0);
    ALLOCATE(named_by_prctl);
    join_thread(start_thread(inherit, NULL));
    return unused;
}

static void *await_name(void *unused) {
    sem_wait(&is_named);
    ALLOCATE(named_by_creator);
    return unused;
}

SCENARIO(every_way) {
    join_thread(start_thread(name_itself, NULL));
    pthread_t thread = start_thread(await_name, NULL);
    CHECK(pthread_setname_np(thread, "given-7") == 0);
    sem_post(&is_named);
    join_thread(thread);
}

SCENARIO(given_name) {
    CHECK(prctl(PR_SET_NAME, arguments[0]) == 0);
    shared(CERTAIN);
}

static void *work_once(void *name) {
    CHECK(pthread_setname_np(pthread_self(), name) == 0);
    free(in_pool(100));
    return NULL;
}

/* The second argument is the digits to count in. */
SCENARIO(many_names) {
    for (long i = 0; i < number_argument(0); i++) {
        char name[16];
        snprintf(name, sizeof name, "job-%ld", i);
        for (char *digit = name + strlen("job-"); *digit; digit++) {
            *digit = arguments[1][*digit - '0'];
        }
        join_thread(start_thread(work_once, name));
    }
}

static void *serve(void *index) {
    static const char *const names[] = {"loader", "ingest", "worker-1", "worker-22"};
    long role = (long)index;
    CHECK(pthread_setname_np(pthread_self(), names[role]) == 0);
    for (int turn = 0; turn < 200; turn++) {
        /* The loader's table is far larger than the leak at the same site. */
        for (int i = 0; i < (role == 0 && turn == 0 ? 1000 : role == 1); i++) {
            shared(10000);
        }
        if (role >= 2) {
            in_pool(10000);
        }
        from_all(10000);
        usleep(2000);
    }
    return NULL;
}

SCENARIO(service) {
    run_threads(4, serve);
}
