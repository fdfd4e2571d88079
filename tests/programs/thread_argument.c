/* A block that only a thread's argument points to. As a library, this holds up every new thread for
 * good, as if it were yet to get a processor. */
#ifdef LIBRARY
#include <pthread.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument) {
    (void)attributes, (void)routine, (void)argument;
    *thread = 0;
    return 0;
}
#else
#include "scenario.h"

#include <semaphore.h>

MALLOC_SITE(argument)

static sem_t settled;

SITE void scrub(void) {
    char bytes[32 << 10];
    memset(bytes, 0, sizeof bytes);
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static void *forget_argument(void *unused) {
    (void)unused;
    scrub();
    sem_post(&settled);
    for (;;) {
        pause();
    }
}

SITE void start(void) {
    start_thread(forget_argument, argument(100));
}

SCENARIO(starting) {
    start();
    scrub();
    pause_for_test();
}

SCENARIO(running) {
    start();
    CHECK(sem_wait(&settled) == 0);
    scrub();
    pause_for_test();
}
#endif
