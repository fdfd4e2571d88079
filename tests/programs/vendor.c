/* A library that allocates in functions which it does not export. */
#include "site.h"

#include <pthread.h>

static SITE void *allocate_inside(size_t size) {
    return malloc(size);
}

static void *work(void *argument) {
    (void)argument;
    return allocate_inside(7000);
}

SITE void *vendor_make(size_t size) {
    return allocate_inside(size);
}

SITE void vendor_work_in_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) == 0) {
        pthread_join(thread, NULL);
    }
}
